"""Marks for tests that need what only some operating systems have."""

import os
import sys

import pytest

WINDOWS = os.name == "nt"

posix_only = pytest.mark.skipif(WINDOWS, reason="uses signals, a shell or other parts of POSIX")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's view of another process")
