import contextlib
import os
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import numpy as np
import pytest

STEPS = 120


class Run:
    """The example in a session of its own, and what it has printed so far."""

    def __init__(self, script):
        command = [sys.executable, script, "run.ladle", "--steps", str(STEPS)]
        self.child = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        self.lines = []

    def until(self, pattern):
        """Reads on to a line that matches, and returns its numbers."""
        for line in self.child.stdout:
            self.lines.append(line)
            if found := re.match(pattern, line):
                return [int(number) for number in found.groups()]
        raise AssertionError(f"the run ended before it printed {pattern!r}")

    def numbers(self, pattern):
        found = (re.match(pattern, line) for line in self.lines)
        return [[int(number) for number in one.groups()] for one in found if one]

    def kill_when(self, name, pattern, at_stake):
        """Stops a process after such a line, and kills it once something is at stake."""
        while True:
            numbers = self.until(pattern)
            (pid,) = self.numbers(rf"{name} is process (\d+)")[-1]
            os.kill(pid, signal.SIGSTOP)
            time.sleep(0.1)  # for a call that is under way to land
            if stake := at_stake(*numbers):
                os.kill(pid, signal.SIGKILL)
                return stake
            os.kill(pid, signal.SIGCONT)

    def end(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)


@pytest.fixture
def run(db, root):
    run = Run(root / "examples" / "grpo.py")
    watchdog = threading.Timer(240, run.end)
    watchdog.start()
    with run.child:
        yield run
        watchdog.cancel()
        run.end()


def test_no_acknowledged_rollout_is_lost_when_each_process_is_killed(db, root, run):
    example = runpy.run_path(str(root / "examples" / "grpo.py"))
    max_draws, added = example["MAX_DRAWS"], r"added the rollouts (\d+) to (\d+)"

    def unscored(first, last):
        lacking = db.replay("rollouts").get(lacking="reward", fields=[]).ids.tolist()
        return {*lacking} & {*range(first, last + 1)}

    def used_up_since_the_save(*_):
        with db.at("checkpoint") as then:
            saved = len(then.list("history"))
        history = db.list("history").read()
        uses = Counter(one for step in history for one in step["ids"])
        spent = [one for step in history[saved:] for one in step["ids"] if uses[one] == max_draws]
        is_saving = len(history) % example["SAVE_EVERY"] == 0
        return spent and not is_saving and (saved, len(history))

    # A generator dies between an add and its rewards, and the learner with steps not yet saved.
    run.until("the learner saved")
    orphans = run.kill_when("generator-0", f"generator-0 {added}", unscored)
    run.until("generator-0 is process")
    run.until("generator-0 added")
    assert not unscored(min(orphans), max(orphans))
    saved, reached = run.kill_when("learner", f"generator-1 {added}", used_up_since_the_save)
    assert run.until(r"the learner begins at step (\d+)") == [saved]
    assert saved < reached
    orphans |= run.kill_when("generator-1", f"generator-1 {added}", unscored)
    run.lines += run.child.stdout
    assert run.child.wait() == 0
    assert len(run.numbers(r"\S+ is process (\d+)")) == 6

    # The saved steps have used up exactly those acknowledged rollouts that are no longer held.
    with db.at("checkpoint") as then:
        history = then.list("history").read()
    uses = Counter(one for step in history for one in step["ids"])
    acknowledged = {one for a, b in run.numbers(rf"\S+ {added}") for one in range(a, b + 1)}
    held = db.replay("rollouts").get()
    retired = acknowledged - {*held.ids.tolist()}
    assert retired == {one for one in acknowledged if uses[one] == max_draws}
    assert len(retired) > len(acknowledged) / 4
    assert max(uses.values()) == max_draws

    # Those that are held are whole, and the killed generators' have got their rewards.
    for i, one in enumerate(held.ids.tolist()):
        prompt, answer = held["prompt"][i], held["answer"][i]
        assert answer == "".join(example["ALPHABET"][token] for token in held["tokens"][i])
        if held.filled["reward"][i] or one in orphans:
            assert held["reward"][i] == np.float32(example["score"](prompt, answer))

    assert len(history) == STEPS
    assert all(i - step["oldest_policy"] <= example["STALENESS"] for i, step in enumerate(history))
    rewards = [step["reward"] for step in history]
    assert np.mean(rewards[-10:]) > np.mean(rewards[:10]) + 0.2
