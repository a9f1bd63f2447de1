"""When will it cross? The chance of passing each threshold, and the time until then.

There are two sources. On a run, such as a drain or a cool-down, the answer comes from the paths of `estimators.runs`.
Otherwise it comes from the estimator's own forecasts and, past their memory, from how often the limit has been passed.
"""

from streamsde.engine.crossing.foresight import Foresight
from streamsde.engine.crossing.limit import crossings_from_bands

__all__ = ["Foresight", "crossings_from_bands"]
