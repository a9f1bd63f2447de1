"""The plots now come from the history, so there is nothing to keep."""

from contextlib import AbstractContextManager, nullcontext


def keeping_plots(*_: object) -> AbstractContextManager[None]:
    return nullcontext()
