"""GRPO on a tiny language model: two generators and a learner, which share only one file.

    python examples/grpo.py FILE [--steps N]

The model learns to answer the prompt "3b" with "bbb.". Kill any of the three processes, and it is
started again; kill them all, and run the same command. No rollout that was acknowledged is lost:
it is still in the buffer, or it has been used up by steps that are in the saved weights. It needs
torch.
"""

import argparse
import multiprocessing
import multiprocessing.connection
import random
import sys
import time

import torch
from torch import nn

import ladle

ALPHABET = ".abcd1234"  # an answer has only the first five, and ends at the dot
PROMPT_LENGTH, LONGEST_ANSWER = 2, 6
GENERATORS = 2
GROUP_SIZE = 8  # answers to one prompt
GROUPS = 8  # in one step
MAX_DRAWS = 2  # a group retires after so many steps have used it
STALENESS = 3  # a step uses no answer from weights that are more steps behind
SAVE_EVERY = 10  # steps
FIELDS = {
    "prompt": "str",
    "answer": "str",
    "tokens": ("int64", (None,)),
    "logprobs": ("float32", (None,)),
    "policy": "int64",  # the step of the weights that wrote the answer
    "reward": "float32",
}


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(len(ALPHABET), 32)
        self.rnn = nn.GRU(32, 64, batch_first=True)
        self.head = nn.Linear(64, 5)

    def forward(self, prompts: list[str], tokens: torch.Tensor) -> torch.Tensor:
        """Return the log-probabilities of what follows the prompt, and each token after it."""
        encoded = torch.tensor([[ALPHABET.index(letter) for letter in text] for text in prompts])
        states, _ = self.rnn(self.embed(torch.cat([encoded, tokens], 1)))
        return self.head(states[:, PROMPT_LENGTH - 1 :]).log_softmax(-1)


def say(line: str) -> None:
    """Print a line in one write, so that the other processes' lines cannot cut into it."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def score(prompt: str, answer: str) -> float:
    right = prompt[1] * int(prompt[0]) + "."
    matches = sum(a == b for a, b in zip(right, answer, strict=False))
    return matches / max(len(right), len(answer))


def open_rollouts(db: ladle.Database) -> ladle.Replay:
    return db.create_replay(
        "rollouts",
        20_000,  # when it is full, the oldest go, which are long stale
        FIELDS,
        same_length=["tokens", "logprobs"],
        group="prompt",
        group_size=GROUP_SIZE,
        later=["reward"],
        max_draws=MAX_DRAWS,
        exist_ok=True,
    ).as_torch()


def answer(model: Model, prompts: list[str]) -> dict[str, list[object]]:
    """Return a rollout for each prompt, at its own length."""
    tokens = torch.zeros((len(prompts), 0), dtype=torch.long)
    logprobs = torch.zeros((len(prompts), 0))
    for _ in range(LONGEST_ANSWER):
        options = model(prompts, tokens)[:, -1]
        chosen = options.exp().multinomial(1)
        tokens = torch.cat([tokens, chosen], 1)
        logprobs = torch.cat([logprobs, options.gather(1, chosen)], 1)
    texts = ["".join(ALPHABET[token] for token in row) for row in tokens.tolist()]
    texts = ["".join(text.partition(".")[:2]) for text in texts]
    return {
        "prompt": [*prompts],
        "answer": [*texts],
        "tokens": [row[: len(text)] for row, text in zip(tokens, texts, strict=True)],
        "logprobs": [row[: len(text)] for row, text in zip(logprobs, texts, strict=True)],
    }


def fill_in_rewards(rollouts: ladle.Replay, batch: ladle.ReplayBatch) -> None:
    time.sleep(0.01)  # as a reward model or a test suite would take a while
    pairs = zip(batch["prompt"], batch["answer"], strict=True)
    rollouts.update(batch.ids, reward=[score(*pair) for pair in pairs])


def generate(db: ladle.Database, name: str) -> None:
    torch.set_grad_enabled(False)
    torch.seed()  # or each generator would make the same choices
    model, rollouts = Model(), open_rollouts(db)
    policy = db.as_torch().subscribe("policy")
    fill_in_rewards(rollouts, rollouts.get(lacking="reward"))  # what a killed generator has left
    while True:
        # Together the generators answer each publication with a step's groups, so the learner
        # never waits for ever. One that falls behind goes straight to the newest weights.
        model.load_state_dict(policy.wait())
        count = GROUPS // GENERATORS
        prompts = [random.choice("1234") + random.choice("abcd") for _ in range(count)]
        rows = answer(model, [prompt for prompt in prompts for _ in range(GROUP_SIZE)])
        ids = rollouts.add(rows, policy=[policy.number] * count * GROUP_SIZE)  # durable on return
        assert ids is not None
        say(f"{name} added the rollouts {ids[0]} to {ids[-1]}")
        fill_in_rewards(rollouts, rollouts.get(ids, fields=["prompt", "answer"]))


def loss_of(model: Model, batch: ladle.ReplayBatch) -> torch.Tensor:
    """Return the clipped objective, with each reward relative to its group's, less some entropy."""
    rewards = batch["reward"].reshape(-1, GROUP_SIZE)
    advantages = (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)
    advantages = advantages.reshape(-1, 1)
    tokens, mask = batch["tokens"].padded()
    old_logprobs, _ = batch["logprobs"].padded()
    options = model(batch["prompt"], tokens[:, :-1])
    ratios = (options.gather(2, tokens[..., None])[..., 0] - old_logprobs).exp()
    gains = torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages)
    entropies = -(options.exp() * options).sum(2)
    return -(gains + 0.05 * entropies)[mask].mean()


def learn(db: ladle.Database, steps: int) -> None:
    torch.manual_seed(0)
    model = Model()
    optimizer = torch.optim.Adam(model.parameters())
    history = db.list("history", buffered=True)

    # The buffer is not a part of the checkpoint, or a restore would drop what the generators have
    # added since the save. The learner's draws are: they count only in the commit that saves what
    # was learned from them, so after a kill the groups of the lost steps can be drawn again.
    draws = open_rollouts(db).draws()
    checkpoint = ladle.Checkpoint(
        db, keep=2, model=model, optimizer=optimizer, draws=draws, history=history
    )
    checkpoint.restore()
    step = len(history)
    say(f"the learner begins at step {step}")

    while step < steps:
        # After a restore this number goes back. The answers of the lost steps' weights stay
        # usable, because the loss weighs each by the log-probabilities that it was written with.
        db.publish("policy", model.state_dict(), number=step)
        batch = draws.sample_groups(GROUPS, at_least={"policy": step - STALENESS}, wait=True)
        optimizer.param_groups[0]["lr"] = 4e-3 * (1 - step / steps)
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()

        reward, oldest = float(batch["reward"].mean()), int(batch["policy"].min())
        history.append({"reward": reward, "oldest_policy": oldest, "ids": batch.ids.tolist()})
        step += 1
        if step % SAVE_EVERY == 0 or step == steps:
            checkpoint.save()
            say(f"the learner saved step {step}, whose mean reward was {reward:.2f}")


def work(name: str, file: str, steps: int) -> None:
    torch.set_num_threads(1)
    with ladle.open(file) as db:
        if name == "learner":
            learn(db, steps)
        else:
            generate(db, name)


def main() -> None:
    parser = argparse.ArgumentParser(description="GRPO in three processes that can be killed.")
    parser.add_argument("file")
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch._dynamo"])  # so that a restart is quick

    def start(name: str) -> multiprocessing.process.BaseProcess:
        process = context.Process(target=work, args=(name, args.file, args.steps), daemon=True)
        process.start()
        say(f"{name} is process {process.pid}")
        return process

    names = ["learner", *(f"generator-{i}" for i in range(GENERATORS))]
    processes = {name: start(name) for name in names}
    while processes["learner"].exitcode != 0:  # the generators end with this process
        for name, process in processes.items():
            code = process.exitcode or 0
            if code > 0:
                sys.exit(f"{name} has failed")
            if code < 0:  # a signal has ended it
                processes[name] = start(name)
        multiprocessing.connection.wait([process.sentinel for process in processes.values()])


if __name__ == "__main__":
    main()
