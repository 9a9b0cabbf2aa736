"""Ray's actors feed one prioritized buffer, while a learner samples it and publishes a policy.

    python examples/ray_replay.py run.ladle

On several machines, run `ladle serve FILE --listen` on one, set LADLE_TOKEN on all, and give the
service's URL in place of the file. The task is to walk to the right end of a corridor.
"""

from __future__ import annotations

import argparse

import numpy as np
import numpy.typing as npt
import ray

import ladle

LENGTH, GAMMA, EXPLORE = 8, 0.9, 0.3
FIELDS = {"at": "int64", "act": "int64", "reward": "float32", "next": "int64", "actor": "int32"}


class Player:
    """Handles pickle, so an actor takes them as arguments."""

    def __init__(self, number: int, buffer: ladle.Replay, policy: ladle.Subscription) -> None:
        self.number, self.buffer, self.policy = number, buffer, policy
        self.random = np.random.default_rng(number)
        self.weights = policy.wait()
        self.at = 0

    def play(self, steps: int) -> None:
        """Take some steps with the newest policy, and add them in one call."""
        self.weights = self.policy.poll() or self.weights
        rows = []
        for _ in range(steps):
            values = self.weights["q"][self.at]
            explore = self.random.random() < EXPLORE or values[0] == values[1]
            act = int(self.random.integers(2) if explore else values.argmax())
            to = max(self.at + 2 * act - 1, 0)
            rows.append((self.at, act, float(to == LENGTH), to, self.number))
            self.at = to % LENGTH
        self.buffer.add(dict(zip(FIELDS, zip(*rows, strict=True), strict=True)))


def learn(q: npt.NDArray[np.float64], buffer: ladle.Replay) -> None:
    """Make one step of Q-learning. The values of the corridor's end stay zero."""
    batch = buffer.sample(64, normalize="batch")
    taken = batch["at"], batch["act"]
    errors = batch["reward"] + GAMMA * q[batch["next"]].max(1) - q[taken]
    q[taken] += 0.5 * batch.weight * errors
    buffer.update_priorities(batch.ids, np.abs(errors) + 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a path or a URL")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    ray.init()

    with (ladle.connect if "://" in args.file else ladle.open)(args.file) as db:
        buffer = db.create_replay("steps", 100_000, FIELDS, overwrite=True, buffered=True)
        q = np.zeros((LENGTH + 1, 2))
        db.publish("policy", {"q": q})
        actor = ray.remote(Player).options(scheduling_strategy="SPREAD")
        players = [actor.remote(i, buffer, db.subscribe("policy")) for i in range(args.actors)]
        ray.get([player.play.remote(100) for player in players])
        for _ in range(args.rounds):
            playing = [player.play.remote(100) for player in players]
            for _ in range(20):
                learn(q, buffer)
            db.publish("policy", {"q": q})
            ray.get(playing)
        moves = "".join("<>"[act] for act in q[:LENGTH].argmax(1))
        print(f"{len(buffer)} steps from {args.actors} actors; the policy is {moves}")


if __name__ == "__main__":
    main()
