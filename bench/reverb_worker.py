"""Reverb as a worker. It runs in the environment reverb.

Reverb's server listens on every address, with no option to change that. So this script must run in
a network namespace that has only loopback, which also keeps TensorFlow from reaching anything.
"""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from workers import serve, worker

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"

import reverb
import tensorflow as tf

TABLE, ROLLOUTS = "buf", "rollouts"


class Buffer:
    """Either end of a prioritized buffer. Within one process, Reverb would skip gRPC."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self.cleanup = cleanup

    def listen(self, rows: str, capacity: int, alpha: float) -> int:
        """Start the server, and return its port."""
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("Reverb's server must run in a network namespace with only loopback")
        signature = {k: tf.TensorSpec(v.shape[1:], v.dtype) for k, v in np.load(rows).items()}
        table = reverb.Table(
            TABLE,
            sampler=reverb.selectors.Prioritized(alpha),
            remover=reverb.selectors.Fifo(),
            max_size=capacity,
            rate_limiter=reverb.rate_limiters.MinSize(1),
            signature=signature,
        )
        checkpointer = reverb.checkpointers.DefaultCheckpointer(str(Path(rows).with_name("reverb")))
        rollouts = reverb.Table(
            ROLLOUTS,
            sampler=reverb.selectors.Uniform(),
            remover=reverb.selectors.Fifo(),
            max_size=capacity,
            rate_limiter=reverb.rate_limiters.MinSize(1),
        )
        server = reverb.Server([table, rollouts], checkpointer=checkpointer)
        self.cleanup.callback(server.stop)
        return int(server.port)

    def start(self, rows: str, capacity: int, alpha: float) -> None:
        """Start a server in a second process, and fill it with the first row of a .npz file."""
        server = self.cleanup.enter_context(worker(sys.executable, Path(__file__).name))
        self.address = f"127.0.0.1:{server('listen', rows=rows, capacity=capacity, alpha=alpha)}"
        self.client = reverb.Client(self.address)
        self.row: dict[str, Any] = {name: values[0] for name, values in np.load(rows).items()}
        self.time_adds(capacity)

    def time_adds(self, calls: int) -> float:
        """Return the seconds of an add. The writer sends in the background, and flushes once."""
        with self.client.trajectory_writer(1) as writer:
            start = time.perf_counter()
            for _ in range(calls):
                writer.append(self.row)
                writer.create_item(TABLE, 1.0, {k: v[-1] for k, v in writer.history.items()})
            writer.flush()
            return (time.perf_counter() - start) / calls

    def time_steps(self, calls: int, size: int) -> float:
        """Return the seconds to sample a batch and update it. The dataset may draw one ahead."""
        dataset = reverb.TrajectoryDataset.from_table_signature(self.address, TABLE, 2 * size)
        batches = dataset.batch(size).as_numpy_iterator()
        priorities = np.random.default_rng(0).exponential(size=(calls, size))
        next(batches)
        start = time.perf_counter()
        for new in priorities:
            keys = next(batches).info.key
            self.client.mutate_priorities(
                TABLE, dict(zip(keys.tolist(), new.tolist(), strict=True))
            )
        return (time.perf_counter() - start) / calls

    def load_rollouts(self, path: str) -> None:
        saved = np.load(path)
        tokens, logprobs = (np.split(saved[k], saved["ends"][:-1]) for k in ("tokens", "logprobs"))
        self.rollouts = [[t, p, np.float32(1)] for t, p in zip(tokens, logprobs, strict=True)]

    def time_rollout_adds(self) -> float:
        """Return the seconds of an add. Only this writer takes steps of different shapes."""
        with self.client.writer(1, chunk_length=1, max_in_flight_items=256) as writer:
            start = time.perf_counter()
            for rollout in self.rollouts:
                writer.append(rollout)
                writer.create_item(ROLLOUTS, 1, 1.0)
            writer.flush()
            return (time.perf_counter() - start) / len(self.rollouts)

    def time_rollout_draws(self, calls: int, size: int, dataset: bool) -> float:
        """Return the seconds to draw a batch, padded by a dataset or as a list from the client."""
        shapes = tf.TensorShape([1, None]), tf.TensorShape([1, None]), tf.TensorShape([1])
        dtypes = tf.int32, tf.float32, tf.float32
        if dataset:
            rows = reverb.TrajectoryDataset(self.address, ROLLOUTS, dtypes, shapes, 2 * size)
            batches = rows.padded_batch(size).as_numpy_iterator()
        else:
            batches = (
                list(self.client.sample(ROLLOUTS, size, emit_timesteps=False))
                for _ in range(calls + 1)
            )
        next(batches)
        start = time.perf_counter()
        for _ in range(calls):
            next(batches)
        return (time.perf_counter() - start) / calls


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        buffer = Buffer(stack)
        serve(
            buffer.listen,
            buffer.start,
            buffer.time_adds,
            buffer.time_steps,
            buffer.load_rollouts,
            buffer.time_rollout_adds,
            buffer.time_rollout_draws,
        )
