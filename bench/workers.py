"""Running a script in a process of its own, under any Python, and sending it jobs.

The script passes its functions to `serve`. Each job is a line of JSON that names one of them and
has its arguments, and each reply is a line of JSON with the result.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def worker(
    python: Path | str, script: str, under: Sequence[str] = ()
) -> Iterator[Callable[..., Any]]:
    """Start a script of this folder, perhaps under a command that execs it, such as a memory cap.

    This gives `call(job, **arguments)`. Paths arrive as strings. The script ends with the block.
    What it prints is shown only if it fails.
    """
    command = [*under, str(python), str(Path(__file__).with_name(script))]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as process,
    ):

        def call(job: str, **arguments: object) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps([job, arguments], default=os.fspath), file=process.stdin, flush=True)
            reply = process.stdout.readline()
            if not reply:
                status = process.wait()
                log.seek(0)
                raise SystemExit(f"{script} gave {status} in the job {job}: {log.read()[-4000:]}")
            return json.loads(reply)

        yield call


def serve(*jobs: Callable[..., object]) -> None:
    """Run jobs until the input ends. Whatever they print goes to standard error."""
    by_name = {job.__name__: job for job in jobs}
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        for line in sys.stdin:
            name, arguments = json.loads(line)
            print(json.dumps(by_name[name](**arguments)), file=replies, flush=True)
