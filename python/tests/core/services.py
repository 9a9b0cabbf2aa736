"""Looking at, and killing, the services that tests have started."""

import json
import os
import signal
import socket
import subprocess
import time


def ask(path, route):
    """Return the body of a GET to a file's service, or None if there is no service."""
    command = [os.environ["LADLE_BINARY"], "serve", path, "--print-socket"]
    with socket.socket(socket.AF_UNIX) as stream:
        try:
            stream.connect(subprocess.check_output(command, text=True).strip())
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        stream.sendall(f"GET {route} HTTP/1.0\r\n\r\n".encode())
        return stream.makefile().read().partition("\n\n")[2]


def pid_of(path="run.ladle"):
    return json.loads(ask(path, "/healthz"))["pid"]


def kill(path="run.ladle"):
    os.kill(pid_of(path), signal.SIGKILL)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
