"""Reads the manual's examples, and runs its commands."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
# A reader waits for a service's first line before typing the next command.
SERVING = """
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
listening() { until grep -q . "$1"; do sleep 0.05; done; }
"""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, **options):
    script = re.sub(r"(?m)^(ladle serve .*) &.*", r": >log; \1 2>log &\nlistening log", script)
    args = ["/bin/bash", "-c", "set -eo pipefail" + SERVING + script]
    done = subprocess.run(args, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow_the_quickstart(folder, env):
    page = "docs/guide/quickstart.md"
    (script,) = blocks(page, "python")
    (folder / "train.py").write_text(script)
    results = []
    for block in blocks(page, "sh"):
        printed = shell(block, cwd=folder, env=env)
        for shown in re.findall("(?m)^# (.*)", block):
            results.append(shown)
            assert printed.splitlines().count(shown) == 1, printed
    whole, resumed = results
    assert whole == resumed
