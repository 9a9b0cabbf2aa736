"""Replay buffers for TorchRL; see docs/reference/rl.md."""

import re
from importlib.metadata import version

# The buffers override private parts of TorchRL, which differ between its releases.
if tuple(map(int, re.findall(r"\d+", version("torchrl"))[:2])) < (0, 15):
    raise ImportError(f"ladle.torchrl needs TorchRL 0.15 or later, not {version('torchrl')}")

from ._buffers import PrioritizedReplayBuffer, ReplayBuffer

__all__ = ["PrioritizedReplayBuffer", "ReplayBuffer"]
