"""Stable-Baselines3's off-policy algorithms on a Ladle file; see docs/reference/rl.md.

Saved models and pickles name the modules of the buffers, so those keep their paths.
"""

from . import _model
from ._buffer import ReplayBuffer
from ._her import HerReplayBuffer
from ._resume import ResumeCallback

__all__ = ["HerReplayBuffer", "ReplayBuffer", "ResumeCallback"]

_model.install()
