"""Runs first in every Python process that the tests of Ray start."""

import os
import socket
from pathlib import Path

import loopback_only

loopback_only.switch_off()
loopback_only.refuse_the_rest(Path(os.environ["TEST_OUTSIDE_LOG"]))
# PyTorch's C++ would ask the name servers what its peers on loopback are called.
os.environ["RES_OPTIONS"] = "attempts:0"

# This makes a node pass for another machine.
if host := os.environ.get("TEST_HOST"):
    socket.gethostname = lambda: host
