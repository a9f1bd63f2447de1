import asyncio
import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import settings
from support.systems import WINDOWS

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle threads spin
os.environ["TZ"] = "UTC"  # times without a zone are the machine's
if WINDOWS:
    collect_ignore = ["deploy", "docs", "payloads/test_docs.py"]  # they run Linux's services, or commands in its shell
else:
    time.tzset()

# A shell starts a background job with Ctrl-C ignored, which the tests' child processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["support.broker"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories():
    """The daemon's own loop, which is not the default on Windows."""
    return {"selector": asyncio.SelectorEventLoop}


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not part of the project."""
    if not os.environ.get("STREAMSDE_DATA"):
        pytest.skip("set STREAMSDE_DATA to a folder of recordings")
    return Path(os.environ["STREAMSDE_DATA"])
