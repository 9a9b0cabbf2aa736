"""Stacked Atari frames from Python, beside cpprb and the buffer of Stable-Baselines3."""

from __future__ import annotations

import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import ale_py
import cpprb
import gymnasium
import numpy as np
from stable_baselines3.common import buffers, env_util

import ladle
import ladle.sb3
from harness import Bench, Figure

# Of six games, Pong's frames compress best, and Ms. Pac-Man's worst.
GAMES = ["Pong", "MsPacman"]
STACK = (4, 84, 84)
CAPACITY, LAPS, BATCH = 20_000, 2, 32
RECORDED = 2000  # frames of each game
EPISODE = 500
TURN = 5000  # steps that one buffer adds before the next has its turn
DRAWS, DRAW_ROUNDS = 100, 9
OBSERVATIONS = gymnasium.spaces.Box(0, 255, STACK, np.uint8)
ACTIONS = gymnasium.spaces.Discrete(6)

Array = np.ndarray[Any, Any]


class Step(NamedTuple):
    """The arguments of an add in SB3, for one environment."""

    obs: Array
    next_obs: Array
    action: Array
    reward: Array
    done: Array
    infos: list[dict[str, Any]]


def record(bench: Bench, game: str) -> Array:
    """Play at random, and return the frames that SB3's wrappers make."""
    path = bench.cache / f"{game}-{RECORDED}.npy"
    if not path.exists():
        gymnasium.register_envs(ale_py)
        env = env_util.make_atari_env(f"{game}NoFrameskip-v4", seed=0)
        env.reset()
        actions = np.random.default_rng(0).integers(env.action_space.n, size=(RECORDED, 1))
        np.save(path, [env.step(action)[0][0, :, :, 0] for action in actions])
    frames: Array = np.load(path)
    return frames


def episodes(frames: Array, transposed: bool) -> Iterator[list[Step]]:
    """Yield the steps of each episode.

    The recording is made brighter each time that it is played again, so no frame is repeated that
    the game did not repeat. With `transposed`, the frames of a stack are interleaved in memory, as
    VecFrameStack and VecTransposeImage leave them.
    """
    action, reward = np.zeros((1, 1), np.int64), np.zeros(1, np.float32)
    for first in range(0, LAPS * CAPACITY, EPISODE):
        played, start = divmod(first, len(frames))
        episode = frames[start : start + EPISODE] + np.uint8(played)
        episode = np.concatenate([np.zeros(STACK, np.uint8), episode])
        shifted = [episode[i : i + EPISODE + 1] for i in range(4)]
        stacks = np.stack(shifted, 3).transpose(0, 3, 1, 2) if transposed else np.stack(shifted, 1)
        yield [
            Step(stacks[i, None], stacks[i + 1, None], action, reward, np.array([done]), [{}])
            for i, done in enumerate([False] * (EPISODE - 1) + [True])
        ]


def turns(frames: Array, transposed: bool) -> Iterator[list[Step]]:
    steps = itertools.chain.from_iterable(episodes(frames, transposed))
    while turn := list(itertools.islice(steps, TURN)):
        yield turn


def as_row(step: Step) -> dict[str, Array]:
    return {
        "obs": step.obs,
        "next_obs": step.next_obs,
        "action": step.action,
        "reward": step.reward,
        "done": step.done,
    }


class Contender(NamedTuple):
    add: Callable[[Step], object]
    draw: Callable[[], object]
    flush: Callable[[], object] = lambda: None


def of_cpprb(**options: str) -> Contender:
    image = {"shape": STACK, "dtype": np.uint8}
    fields = {"obs": image, "action": {"dtype": np.int64}, "reward": {}, "done": {"dtype": bool}}
    if not options:
        buffer = cpprb.ReplayBuffer(CAPACITY, fields | {"next_obs": image})
        return Contender(lambda step: buffer.add(**as_row(step)), lambda: buffer.sample(BATCH))

    # It shares frames only if they are stacked in the last dimension.
    fields["obs"] = image | {"shape": (84, 84, 4)}
    buffer = cpprb.ReplayBuffer(CAPACITY, fields, **options)

    def add(step: Step) -> None:
        row = as_row(step)
        row["obs"] = step.obs.transpose(0, 2, 3, 1)
        row["next_obs"] = step.next_obs.transpose(0, 2, 3, 1)
        buffer.add(**row)
        if step.done[0]:
            buffer.on_episode_end()

    return Contender(add, lambda: buffer.sample(BATCH))


def of_sb3() -> Contender:
    buffer = buffers.ReplayBuffer(CAPACITY, OBSERVATIONS, ACTIONS, "cpu")
    return Contender(lambda step: buffer.add(*step), lambda: buffer.sample(BATCH))


def of_adapter(db: ladle.Database) -> Contender:
    buffer = ladle.sb3.ReplayBuffer(CAPACITY, OBSERVATIONS, ACTIONS, "cpu", db=db)
    return Contender(lambda step: buffer.add(*step), lambda: buffer.sample(BATCH), db.flush)


def of_replay(db: ladle.Database) -> Contender:
    image = ("uint8", STACK)
    fields = {"obs": image, "next_obs": image, "action": ("int64", (1,))}
    numbers = {"reward": "float32", "done": "bool"}
    buf = db.create_replay("buf", CAPACITY, {**fields, **numbers}, alpha=0, buffered=True)
    return Contender(lambda step: buf.add(as_row(step)), lambda: buf.sample(BATCH), db.flush)


def time_adds(contenders: dict[str, Contender], steps: Iterator[list[Step]]) -> dict[str, float]:
    """Return the seconds of an add. Each turn ends with a flush, which is counted."""
    seconds: dict[str, float] = defaultdict(float)
    for turn in steps:
        for name, contender in contenders.items():
            start = time.perf_counter()
            for step in turn:
                contender.add(step)
            contender.flush()
            seconds[name] += time.perf_counter() - start
    return {name: total / (LAPS * CAPACITY) for name, total in seconds.items()}


def time_draws(contenders: dict[str, Contender]) -> dict[str, float]:
    """Return the median seconds of a draw."""
    seconds = defaultdict(list)
    for _ in range(DRAW_ROUNDS):
        for name, contender in contenders.items():
            start = time.perf_counter()
            for _ in range(DRAWS):
                contender.draw()
            seconds[name].append((time.perf_counter() - start) / DRAWS)
    return {name: statistics.median(rounds) for name, rounds in seconds.items()}


def race(bench: Bench, label: str, steps: Iterator[list[Step]], targets: bool) -> None:
    files = {name: bench.scratch / f"{name}.ladle" for name in ("adapter", "add")}
    with ladle.open(files["adapter"]) as adapted, ladle.open(files["add"]) as plain:
        ours = {"ladle.sb3": of_adapter(adapted), "Replay": of_replay(plain)}
        contenders = {
            "cpprb": of_cpprb(),
            "cpprb, sharing frames": of_cpprb(next_of="obs", stack_compress="obs"),
            "SB3": of_sb3(),
            **ours,
        }
        adds, draws = time_adds(contenders, steps), time_draws(contenders)
        for name, file in zip(ours, files.values(), strict=True):
            size, most = file.stat().st_size / CAPACITY / 1000, 4 if targets else None
            bench.report(Figure(f"{label}, file a transition: {name}", size, "kB", at_most=most))
    for file in files.values():
        file.unlink()

    for what, times in ("add", adds), (f"draw {BATCH}", draws):
        for name, seconds in times.items():
            bench.report(Figure(f"{label}, {what}: {name}", 1e6 * seconds, "us"))
    for name in ours:
        ratio, least = adds["cpprb"] / adds[name], 1 if targets else None
        bench.report(Figure(f"{label}, add: cpprb / {name}", ratio, "x", least))
    ratio = draws["SB3"] / draws["ladle.sb3"]
    bench.report(Figure(f"{label}, draw {BATCH}: SB3 / ladle.sb3", ratio, "x"))


def run(bench: Bench) -> None:
    for game in GAMES:
        race(bench, game, turns(record(bench, game), transposed=True), targets=True)
    race(bench, "MsPacman, contiguous", turns(record(bench, "MsPacman"), False), targets=True)
    noise = np.random.default_rng(0).integers(0, 256, (RECORDED, *STACK[1:]), np.uint8)
    race(bench, "noise", turns(noise, transposed=False), targets=False)
