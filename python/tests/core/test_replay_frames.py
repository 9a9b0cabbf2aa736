import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ladle._replay_rows import Layout
from services import kill

GREY = (4, 32, 32)


def fields_of(shape):
    return {"obs": ("uint8", shape), "next_obs": ("uint8", shape), "t": "int64"}


def stacks_of(pictures, depth):
    """Give [steps, environments, depth, ...] for pictures of [steps, environments, ...]."""
    steps = len(pictures) - depth + 1
    return np.stack([pictures[i : i + steps] for i in range(depth)], 2)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def transposed(rows):
    """Give the same values with each row's first dimension last in memory, as SB3 has them."""
    return np.moveaxis(np.moveaxis(rows, 1, -1).copy(), -1, 1)


def strided(rows):
    return np.repeat(rows, 2, -1)[..., ::2]


def play(buf, stacks, arrange=np.copy, first=0):
    count = stacks.shape[1]
    for step in range(len(stacks) - 1):
        obs, next_obs = arrange(stacks[step]), arrange(stacks[step + 1])
        buf.add(obs=obs, next_obs=next_obs, t=first + step * count + np.arange(count))
        obs[:], next_obs[:] = 1, 2  # the buffer must have copied them


def expect(rows, stacks):
    flat = stacks.reshape(-1, *stacks.shape[2:])
    assert np.array_equal(rows["obs"], flat[rows["t"]])
    assert np.array_equal(rows["next_obs"], flat[rows["t"] + stacks.shape[1]])


@pytest.mark.parametrize("arrange", [np.copy, transposed, strided, lambda a: a.astype(np.int32)])
@pytest.mark.parametrize("environments", [1, 3])
@pytest.mark.parametrize("shape", [GREY, (2, 20, 20, 3), (40, 40, 4), (4, 20, 20), (1, 32, 32)])
def test_images_come_back(db, shape, environments, arrange):
    pictures = noise(90 + shape[0], environments, *shape[1:])
    pictures[20:60] = 7  # a still, for longer than the smallest ring
    stacks = stacks_of(pictures, shape[0])
    stacks[70] = noise(environments, *shape)  # a reset
    stacks[80, :, 0, 5, 3] ^= 1  # almost the stack before, moved on
    for capacity in 30, 300:
        buf = db.create_replay(f"buf{capacity}", capacity, fields_of(shape), buffered=True)
        play(buf, stacks, arrange)
        assert len(buf) == min(capacity, 90 * environments)
        expect(buf.get(), stacks)
        expect(buf.sample(100), stacks)


def test_a_transposed_image_is_not_taken_for_one_with_the_same_memory(db):
    buf = db.create_replay("buf", 10, fields_of((32, 32, 32)), buffered=True)
    image = noise(32, 32, 32)
    turned = image.transpose(2, 0, 1)
    buf.add(obs=image, next_obs=turned, t=0)
    buf.add(obs=turned, next_obs=image, t=1)
    assert np.array_equal(buf.get()["obs"], [image, turned])
    assert np.array_equal(buf.get()["next_obs"], [turned, image])


def test_images_of_several_shapes_share_a_request(db):
    shapes = {"left": GREY, "map": (50, 50), "right": GREY}
    buf = db.create_replay("buf", 50, {k: ("uint8", s) for k, s in shapes.items()}, buffered=True)
    cameras = stacks_of(noise(23, 2, 32, 32), 4)
    rows = {"left": cameras[:, 0], "map": noise(20, 50, 50), "right": cameras[:, 1]}
    for part in 0, 1, slice(2, 2), slice(2, 19), 19:
        buf.add({name: values[part] for name, values in rows.items()})
    for name, values in buf.get().items():
        assert np.array_equal(values, rows[name])


@pytest.mark.parametrize("arrange", [np.copy, transposed])
@pytest.mark.parametrize("way", ["one environment", "five environments", "all steps at once"])
def test_a_request_has_each_frame_once(way, arrange):
    fields = [{"name": name, "dtype": "uint8", "shape": GREY} for name in ("obs", "next_obs")]
    layout = Layout("buf", {"fields": fields, "samples_per_insert": 0, "alpha": 0})
    pictures = noise(304, 5 if way == "five environments" else 1, 32, 32)
    stacks = stacks_of(pictures, 4)
    pairs = list(itertools.pairwise(stacks))
    if way == "all steps at once":
        pairs = [(stacks[:-1, 0], stacks[1:, 0])]
    added = [layout.copies({"obs": arrange(a), "next_obs": arrange(b)}) for a, b in pairs]
    counts, copies = zip(*added, strict=True)
    assert layout.joined(sum(counts), list(copies))["frames"].nbytes == pictures.nbytes


def test_threads_share_a_handle(db):
    buf = db.create_replay("buf", 2000, fields_of(GREY), buffered=True)
    stacks = stacks_of(noise(1204, 1, 32, 32), 4)
    with ThreadPoolExecutor(4) as pool:
        starts = [0, 0, 300, 600, 900]
        list(pool.map(lambda t: play(buf, stacks[t : t + 301], first=t), starts))
    assert len(buf) == 1500
    expect(buf.get(), stacks)


def test_frames_outlive_the_service(db):
    buf = db.create_replay("buf", 2000, fields_of(GREY), buffered=True)
    stacks = stacks_of(noise(404, 1, 32, 32), 4)
    play(buf, stacks[:201])
    assert len(buf) == 200
    kill()
    play(buf, stacks[200:], first=200)
    assert buf.get()["t"].tolist() == list(range(400))
    expect(buf.get(), stacks)


@pytest.mark.parametrize("killed", [False, True])
def test_images_that_are_sent_ahead_arrive_once(db, killed):
    shape = (4, 128, 128)
    buf = db.create_replay("buf", 2000, fields_of(shape), buffered=True)
    stacks = stacks_of(noise(804, 1, 128, 128), 4)
    for first in range(0, 800, 200):
        play(buf, stacks[first : first + 201], first=first)
        if killed:
            kill()
            db.log()  # which starts the next service
    assert buf.get(fields=["t"])["t"].tolist() == list(range(800))
    expect(buf.get(), stacks)


def test_a_long_still_fits_in_its_requests(db):
    buf = db.create_replay("buf", 100, fields_of((4, 256, 256)), buffered=True)
    still = np.full((4, 256, 256), 9, np.uint8)
    for t in range(1200):  # which come to more than one request may hold
        buf.add(obs=still, next_obs=still, t=t)
    buf.flush()
    assert buf.get()["t"].tolist() == list(range(1100, 1200))
    assert (buf.get()["next_obs"] == 9).all()


def test_batches_that_are_held_do_not_change(db):
    buf = db.create_replay("buf", 100, fields_of(GREY), buffered=True)
    stacks = stacks_of(noise(104, 1, 32, 32), 4)
    play(buf, stacks)
    # The large ones are decoded in shared memory, until the connection has none left.
    for batch in [buf.sample(size) for size in [200, 3] * 20]:
        expect(batch, stacks)


def test_a_step_of_a_game_takes_little_of_the_file(db):
    capacity, shape = 3000, (4, 84, 84)
    buf = db.create_replay("buf", capacity, fields_of(shape), buffered=True)
    sprites = noise(4 * capacity, 1, 10, 84)
    for first in range(0, 3 * capacity, 500):
        pictures = np.zeros((504, 1, 84, 84), np.uint8)
        pictures[:, :, 30:40] = sprites[first : first + 504]
        play(buf, stacks_of(pictures, 4))
        buf.flush()
    assert Path("run.ladle").stat().st_size < 4000 * capacity
