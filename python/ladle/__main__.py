"""`python -m ladle` runs the command, for when that is not on the PATH."""

import os
import sys

from ._local import binary

os.execv(binary(), ["ladle", *sys.argv[1:]])
