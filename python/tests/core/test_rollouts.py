import dataclasses
import subprocess
import sys
import time

import numpy as np
import pytest

import ladle

FIELDS = {
    "prompt": "str",
    "tokens": ("int32", (None,)),
    "logprobs": ("float32", (None,)),
    "reward": "float32",
    "version": "int64",
}


def create(db, capacity=100, **rules):
    return db.create_replay("r", capacity, FIELDS, same_length=["tokens", "logprobs"], **rules)


def rollouts(prompt, *lengths, version=0, **more):
    return {
        "prompt": [prompt] * len(lengths),
        "tokens": [np.arange(n) for n in lengths],
        "logprobs": [[-0.5] * n for n in lengths],
        "version": [version] * len(lengths),
        **more,
    }


@pytest.mark.parametrize("buffered", [False, True])
def test_values_come_back_flat_and_padded(db, buffered):
    buf = create(db, buffered=buffered, later="reward")
    (first,) = buf.add(prompt="¿qué?\0", tokens=[7, 8], logprobs=[0, 1], reward=1, version=0)
    (empty,) = buf.add(prompt="", tokens=[], logprobs=[], reward=2, version=0)
    rest = buf.add(rollouts("b", 0, 3, reward=[3, 4]))
    batch = buf.get([first, empty, *rest])
    assert list(batch) == list(FIELDS)
    assert batch["prompt"] == ["¿qué?\0", "", "b", "b"]
    tokens = batch["tokens"]
    assert [row.tolist() for row in tokens] == [[7, 8], [], [], [0, 1, 2]]
    assert (tokens.values.dtype, tokens.offsets.tolist()) == (np.int32, [0, 2, 2, 2, 5])
    assert tokens[-1].tolist() == [0, 1, 2]
    assert [row.tolist() for row in tokens[[3, 0]]] == [[0, 1, 2], [7, 8]]
    padded, mask = tokens[::3].padded(-1, side="left")
    assert padded.tolist() == [[-1, 7, 8], [0, 1, 2]]
    assert mask.tolist() == [[False, True, True], [True, True, True]]
    assert tokens.padded(length=4)[0][0].tolist() == [7, 8, 0, 0]
    buf.add(batch)
    assert buf.get(index=range(4, 8))["tokens"].values.tolist() == tokens.values.tolist()


def test_elements_may_have_a_shape(db):
    buf = db.create_replay("r", 10, {"top": ("float16", (None, 2))})
    buf.add(top=np.ones((3, 2)))
    buf.add(top=[[], [[1, 2]]])
    buf.add(top=np.zeros((2, 1, 2)))
    top = buf.get()["top"]
    assert (top.lengths.tolist(), top.padded()[0].shape) == ([3, 0, 1, 1, 1], (5, 3, 2))


def test_rollouts_take_their_own_size(db, tmp_path):
    buf = create(db, 1000)
    lengths = np.random.default_rng(0).lognormal(np.log(300), 0.8, 1000).astype(int)
    for part in np.split(lengths, 10):
        buf.add(rollouts("p", *part, reward=np.zeros(100)))
    assert (tmp_path / "run.ladle").stat().st_size < 1.5 * 8 * lengths.sum() + (1 << 20)


def test_groups_wait_for_their_rows_and_rewards_and_then_retire(db):
    buf = create(db, group="prompt", group_size=2, later="reward", max_draws=2)
    ids = [*buf.add(rollouts("a", 1)), *buf.add(rollouts("b", 2, 3)), *buf.add(rollouts("a", 4))]
    buf.add(rollouts("c", 5, reward=[0]))
    with pytest.raises(ladle.NotReadyError, match="4 rows of 5 still to be filled in"):
        buf.sample_groups(1)
    waiting = buf.get(lacking="reward")
    assert waiting.ids.tolist() == ids
    assert np.isnan(waiting["reward"]).all()
    assert not waiting.filled["reward"].any()
    assert buf.update([*ids, 99], reward=[1, 2, 3, 4, 5]) == 1
    with pytest.raises(ladle.NotReadyError, match="2 complete groups that can be drawn"):
        buf.sample_groups(3, wait=True, timeout=0.01)
    buf.sample_groups(2, peek=True)
    db.tag("before")
    for _ in range(2):
        batch = buf.sample_groups(2, seed=1)
        assert sorted(batch["reward"].reshape(2, 2).tolist()) == [[1, 4], [2, 3]]
    assert buf.get()["prompt"] == ["c"]
    db.rollback("before")
    assert buf.sample_groups(2, seed=1).ids.tolist() == batch.ids.tolist()


@pytest.mark.parametrize("buffered", [False, True])
def test_a_whole_group_passes_by_one_that_was_left_open(db, buffered):
    buf = create(db, group="prompt", group_size=2, buffered=buffered)
    for lengths in [1], [2, 3], [4], [5]:
        buf.add(rollouts("p", *lengths, reward=[0] * len(lengths)))
    assert sorted(buf.sample_groups(2)["tokens"].lengths.reshape(2, 2).tolist()) == [[1, 4], [2, 3]]


@pytest.mark.parametrize("side", ["left", "right"])
def test_long_rows_are_padded_as_short_ones_are(side):
    ragged = ladle.Ragged(np.arange(1, 304), np.array([0, 3, 3, 303]))
    padded, mask = ragged.padded(side=side)
    assert np.array_equal(padded != 0, mask)
    assert np.array_equal(padded[mask], ragged.values)
    assert np.array_equal(padded[0, :3] if side == "right" else padded[0, -3:], [1, 2, 3])


def test_a_checkpoint_counts_draws_and_keeps_later_rollouts(db):
    buf = create(db, group="prompt", group_size=2, max_draws=1)
    for prompt in "abcd":
        buf.add(rollouts(prompt, 1, 2, reward=[0, 0]))
    draws, state = buf.draws(), {"seen": ""}
    checkpoint = ladle.Checkpoint(db, state=state, draws=draws)

    def learn(groups):
        for seed in range(groups):
            state["seen"] += draws.sample_groups(1, seed=seed)["prompt"][0]

    learn(2)
    assert len(buf) == 8
    checkpoint.save()
    assert len(buf) == 4
    buf.add(rollouts("e", 1, 2, reward=[0, 0]))
    learn(3)
    with pytest.raises(ladle.NotReadyError):
        learn(1)
    checkpoint.restore()
    learn(3)
    draws.commit()
    assert (sorted(state["seen"]), len(buf)) == (list("abcde"), 0)


def test_draws_are_bounded_by_staleness_and_by_tokens(db):
    buf = create(db)
    for version in range(10):
        buf.add(rollouts("p", 10, 20, version=version, reward=[0, 0]))
    fresh = buf.sample(6, replace=False, at_least={"version": 7})
    assert sorted(fresh["version"].tolist()) == [7, 7, 8, 8, 9, 9]
    for seed in range(10):
        assert 80 < len(buf.sample(max_tokens=100, seed=seed)["tokens"].values) <= 100
    both = buf.sample(max_tokens=100, token_fields=["tokens", "logprobs"], replace=False)
    assert 30 < len(both["tokens"].values) <= 50
    assert len(buf.sample(2, max_tokens=100).ids) == 2
    with pytest.raises(ladle.InvalidError, match="tokens by itself"):
        buf.sample(max_tokens=5)


def test_deleting_makes_room_and_joins_a_transaction(db):
    buf = create(db, 3)
    ids = buf.add(rollouts("p", 1, 2, 3, reward=[1, 2, 3]))
    with db.transaction() as tx:
        tx.replay("r").delete(ids[1:])
        tx.replay("r").update(ids[0], reward=9)
        assert len(buf) == 3
    buf.add(rollouts("p", 4, 5, reward=[4, 5]))
    assert buf.get()["reward"].tolist() == [9, 4, 5]
    assert buf.delete(ids) == 2
    with pytest.raises(ladle.NotFoundError, match=f"no row with the id {ids[0]}"):
        buf.get(ids)


@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_an_export_imports_as_the_same_rollouts(db, tmp_path, suffix):
    buf = create(db, later=["reward"])
    buf.add(rollouts("é", 2, 0, reward=[1, 2]))
    buf.delete(buf.add(rollouts("gone", 5)))
    buf.add(rollouts("waits", 3))
    buf.export(tmp_path / f"r.{suffix}")
    other = db.create_replay("other", 10, FIELDS, later=["reward"])
    other.add_file(tmp_path / f"r.{suffix}")
    batch = other.get()
    assert batch["prompt"] == ["é", "é", "waits"]
    assert batch["tokens"].lengths.tolist() == [2, 0, 3]
    assert batch.filled["reward"].tolist() == [True, True, False]


def test_an_import_keeps_the_groups(db, tmp_path):
    buf = create(db, group="prompt", group_size=2)
    buf.delete(buf.add(rollouts("p", 1, 2, 3, 4, reward=[0] * 4))[0])
    buf.export(tmp_path / "r.npz")
    other = db.create_replay("other", 10, FIELDS, group="prompt", group_size=2)
    other.add_file(tmp_path / "r.npz")
    assert other.sample_groups(1)["tokens"].lengths.tolist() == [3, 4]


def test_a_missing_reward_is_not_taken_for_one(db):
    buf = create(db, later="reward")
    ids = buf.add(rollouts("p", 1))
    with pytest.raises(ladle.InvalidError, match='"reward" is NaN'):
        buf.add(buf.get())
    with pytest.raises(ladle.InvalidError, match="'reward': None is not a number"):
        buf.update(ids, reward=[None])


@pytest.mark.parametrize("buffered", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"logprobs": [[0.0], [0.0]]}, 'row 1, "tokens" has the length 2 and "logprobs" has 1'),
        ({"reward": [1]}, "'reward' has 1 rows, but 'prompt' has 2"),
        ({"prompt": [b"a", b"b"]}, "is text, but was given bytes"),
        ({"prompt": ["\ud800", ""]}, "is not valid text"),
        ({"tokens": [[0.5], [1, 2]]}, "cannot hold 0.5"),
        ({"tokens": 3}, r"has the shape \[any\] in each row"),
        ({"other": 1}, "has no field 'other'"),
    ],
)
def test_bad_rollouts_apply_nothing(db, buffered, change, message):
    buf = create(db, buffered=buffered)
    with pytest.raises(ladle.InvalidError, match=message):
        buf.add(rollouts("p", 1, 2, reward=[0, 0]) | change)
    buf.flush()
    assert len(buf) == 0


def test_diff_counts_the_rollouts_that_were_filled_in(db):
    buf = create(db, later="reward")
    ids = buf.add(rollouts("p", 1, 2, 3))
    db.tag("unscored")
    buf.update(ids[:2], reward=[0, 1])
    assert "'changed': 2" in str(db.diff("unscored"))


def test_a_counted_draw_whose_reply_is_lost_is_given_again(db, monkeypatch):
    buf = create(db, 1000, max_draws=1)
    buf.add(rollouts("p", *range(1000, 1400), reward=[0] * 400))
    send, replies = db._scope.call, []

    def send_twice(call):
        if call.route == "replay/take":
            call.retry_key = "learner/1"
            replies.append(send(dataclasses.replace(call)))
        return send(call)

    monkeypatch.setattr(db._scope, "call", send_twice)
    batch = buf.sample(390)
    assert (batch.ids.tolist(), len(buf)) == (replies[0]["ids"].tolist(), 10)


def test_a_bad_change_applies_nothing(db):
    buf = create(db, group="prompt", group_size=1)
    ids = buf.add(rollouts("p", 1, 2, reward=[0, 0]))
    with pytest.raises(ladle.InvalidError, match=f"the id {ids[1]}, .* must be equally long"):
        buf.update(ids, reward=[1, 1], logprobs=[[1.0], [1.0]])
    with pytest.raises(ladle.InvalidError, match="makes the groups"):
        buf.update(ids, prompt=["a", "b"])
    with pytest.raises(ladle.InvalidError, match="1 rows of values for 2 ids"):
        buf.update(ids, reward=1)
    assert buf.get()["reward"].tolist() == [0, 0]


def test_a_learner_killed_while_it_waits_takes_nothing(db, tmp_path):
    buf = create(db, max_draws=1)
    code = "import ladle; b = ladle.open('run.ladle').replay('r'); print(); b.sample(1, wait=True)"
    command = [sys.executable, "-uc", code]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as learner:
        learner.stdout.readline()
        time.sleep(0.2)
        learner.kill()
    time.sleep(0.2)
    buf.add(rollouts("p", 1, reward=[0]))
    assert buf.sample(1)["prompt"] == ["p"]


def test_environments_without_a_stream_are_refused(db):
    fields = {"obs": "float32", "next_obs": "float32", "r": "float32"}
    for name, roles in {"linked": {"next": {"next_obs": "obs"}}, "unlinked": {}}.items():
        buf = db.create_replay(name, 100, fields, reward="r", buffered=True, **roles)
        buf.add(obs=[0, 1000], next_obs=[1, 1001], r=[0, 100])
        with pytest.raises(ladle.InvalidError, match="one step of each of 2 environments"):
            buf.add(obs=[1, 1001], next_obs=[2, 1002], r=[0, 100])
        buf.add(obs=[1001, 1002], next_obs=[1002, 1003], r=[100, 100], consecutive=True)
        assert len(buf) == 4


def test_no_return_spans_a_reset(db):
    fields = {"obs": "float32", "next_obs": "float32", "r": "float32"}
    buf = db.create_replay("b", 100, fields, reward="r", next={"next_obs": "obs"})
    buf.add(obs=[0, 1], next_obs=[1, 2], r=[1, 1])
    buf.add(obs=[2, 3], next_obs=[3, 4], r=[1, 1])
    buf.add(obs=50, next_obs=51, r=100)
    batch = buf.sample(200, n_step=3, gamma=1, partial=True, seed=0)
    assert set(zip(batch["obs"], batch["r"], strict=True)) == {
        (0, 3),
        (1, 3),
        (2, 2),
        (3, 1),
        (50, 100),
    }
