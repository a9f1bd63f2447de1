"""The Python interface: the daemon's engine, without the daemon."""

from streamsde.forecaster.forecaster import Forecaster

__all__ = ["Forecaster"]
