"""Batches of semantic IDs and of their prefixes."""

import numpy as np
import pytest

import ladle


@pytest.fixture
def ids(db: ladle.Database) -> ladle.Tensor:
    codes = db.merge_tensor("codes", [(["a", "b", "c"], [[3, 1], [3, 1], [0, 2]])])
    return codes.dedup("ids", numbering="arrival")[0]


def test_a_batch_of_ids_keeps_its_shape(ids: ladle.Tensor) -> None:
    found = ids.lookup(np.array([[[3, 1, 1], [3, 1, 2]], [[0, 2, 0], [-1, 0, 0]]], np.int16))
    assert found["rows"].tolist() == [[1, -1], [2, -1]]
    assert found["keys"] == [["b", None], ["c", None]]
    assert ids.lookup([[9, 9, 9]])["keys"] == [None]
    assert ids.lookup(np.zeros((0, 5, 3), int))["rows"].shape == (0, 5)
    assert ids.lookup(3)["total"] == 2
    with pytest.raises(ladle.InvalidError, match="has 3 codes"):
        ids.lookup([[3, 1]])
    with pytest.raises(ladle.InvalidError, match="limit="):
        ids.lookup([[3, 1, 0]], limit=1)


def test_a_large_batch_is_streamed(ids: ladle.Tensor) -> None:
    rows = np.arange(400_000) % 3
    assert np.array_equal(ids.lookup(ids.read()[rows])["rows"], rows)


def test_next_codes(ids: ladle.Tensor) -> None:
    def lists(prefixes: object) -> list[list[int]]:
        return [row.tolist() for row in ids.next_codes(prefixes)]

    assert lists([[], [3], [3, 1], [3, 1, 0], [7]]) == [[0, 3], [1], [0, 1], [], []]
    assert lists(np.zeros((2, 0), int)) == lists([[], []]) == [[0, 3], [0, 3]]
    assert lists([3, 1]) == [[0, 1]]
    assert lists([[7]]) == [[]]
    assert lists(np.zeros((0, 2), int)) == []
    assert lists(ids.next_codes([[0], [7]])) == [[], [0, 3]]
    with pytest.raises(ladle.InvalidError, match="integers"):
        ids.next_codes([[0.5]])


def test_next_code_mask(ids: ladle.Tensor) -> None:
    mask = ids.next_code_mask([[[3], [0]], [[1], [3]]], 3)
    assert mask.dtype == bool
    assert mask.tolist() == [[[0, 1, 0], [0, 0, 1]], [[0, 0, 0], [0, 1, 0]]]
    assert ids.next_code_mask(np.zeros((1, 2, 0), int), 4).tolist() == [[[1, 0, 0, 1]] * 2]
    assert ids.next_code_mask([[], [0]], 4).tolist() == [[1, 0, 0, 1], [0, 0, 1, 0]]
    assert ids.next_code_mask(np.zeros((0, 1), int), 4).shape == (0, 4)
    with pytest.raises(ladle.InvalidError, match="the code 3 follows"):
        ids.next_code_mask([[]], 3)
    with pytest.raises(ladle.InvalidError, match="positive"):
        ids.next_code_mask([[]], 0)


def test_a_batch_gives_integer_keys_as_integers(db: ladle.Database) -> None:
    codes = db.merge_tensor("codes", [([7, 2**60 + 1], [[3], [4]])], sparse=True)
    ids, _ = codes.dedup("ids")
    assert ids.lookup([[4, 0], [5, 0], [3, 0]])["keys"] == [2**60 + 1, None, 7]
