from streamsde.estimators.core.cadence import Cadence

__all__ = ["Cadence"]
