"""Prioritized double DQN on CartPole, with its replay buffer and checkpoints in one file.

    python examples/dqn_cartpole.py FILE [--steps N] [--seed S]

Kill it at any moment and run the same command again: it goes on from its last checkpoint, and
ends with the weights of a run that was never stopped. It needs torch and gymnasium.
"""

import argparse
import copy

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import ladle

WARM_UP = 500  # steps before the first update
CHECKPOINT_EVERY = 500  # steps, rounded up to the end of an episode
FIELDS = {
    "obs": ("float32", 4),
    "next_obs": ("float32", 4),
    "action": "int64",
    "reward": "float32",
    "terminated": "bool",
    "truncated": "bool",
}


def best_action(net: nn.Module, obs: object) -> int:
    with torch.no_grad():
        return int(net(torch.as_tensor(obs)).argmax())


def td_errors(net: nn.Module, target: nn.Module, batch: ladle.ReplayBatch) -> torch.Tensor:
    with torch.no_grad():
        best = net(batch["next_obs"]).argmax(1, keepdim=True)
        future = target(batch["next_obs"]).gather(1, best)[:, 0]
        goal = batch["reward"] + batch.discount.float() * future  # 0 * future after a fall
    return goal - net(batch["obs"]).gather(1, batch["action"][:, None])[:, 0]


def train(db: ladle.Database, steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    env, rng, progress = gym.make("CartPole-v1"), np.random.default_rng(seed), {"step": 0}
    net = nn.Sequential(
        nn.Linear(4, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 2)
    )
    target, optimizer = copy.deepcopy(net), torch.optim.Adam(net.parameters())
    buffer = db.create_replay(
        "buffer",
        50_000,
        FIELDS,
        reward="reward",
        terminated="terminated",
        truncated="truncated",
        next={"next_obs": "obs"},
        buffered=True,
        exist_ok=True,
    ).as_torch()

    # Restoring also takes the buffer back, so rows added after the checkpoint are dropped.
    checkpoint = ladle.Checkpoint(
        db, net=net, target=target, optimizer=optimizer, buffer=buffer, rng=rng, progress=progress
    )
    if checkpoint.restore():
        print(f"resumed at step {progress['step']}", flush=True)
    else:
        checkpoint.save()  # so that even the first rows have a checkpoint before them

    step = progress["step"]
    while step < steps:
        # Each episode is seeded, so that between two the environment has no state to save.
        obs, _ = env.reset(seed=int(rng.integers(1 << 32)))
        first, terminated, truncated = step, False, False
        while not (terminated or truncated):
            spent = min(step / steps, 1)
            explore = rng.random() < max(1 - 5 * spent, 0.05)
            action = int(rng.integers(2)) if explore else best_action(net, obs)
            next_obs, reward, terminated, truncated, _ = env.step(action)
            ends = {"terminated": terminated, "truncated": truncated}
            buffer.add(obs=obs, next_obs=next_obs, action=action, reward=reward, **ends)
            obs, step = next_obs, step + 1

            if step >= WARM_UP and step % 2 == 0:
                draw = int(rng.integers(1 << 63))
                batch = buffer.sample(128, beta=0.4 + 0.6 * spent, n_step=5, gamma=0.99, seed=draw)
                errors = td_errors(net, target, batch)
                optimizer.param_groups[0]["lr"] = 1e-3 * (1 - spent)
                optimizer.zero_grad()
                (batch.weight.float() * errors**2).mean().backward()
                optimizer.step()
                buffer.update_priorities(batch.ids, errors.abs())
            if step % 250 == 0:
                target.load_state_dict(net.state_dict())

        if step - progress["step"] >= CHECKPOINT_EVERY or step >= steps:
            progress["step"] = step
            checkpoint.save()
            print(f"saved step {step}; the last episode's return was {step - first}", flush=True)
    return net


def evaluate(net: nn.Module, episodes: int) -> float:
    env, total = gym.make("CartPole-v1"), 0.0
    for episode in range(episodes):
        obs, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            obs, reward, terminated, truncated, _ = env.step(best_action(net, obs))
            total += float(reward)
    return total / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description="Prioritized DQN on CartPole that can be killed.")
    parser.add_argument("file")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    with ladle.open(args.file) as db:
        net = train(db, args.steps, args.seed)
    print(f"mean return over 100 episodes: {evaluate(net, 100):.1f}")


if __name__ == "__main__":
    main()
