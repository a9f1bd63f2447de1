"""The GP-drift model for a stream of which nothing is known.

- When the signal leaves the range seen, the domain widens. The linear part carries over, and the GP is learned again.
- A large error is put down to a disturbance: the states follow it, and the dynamics move only a little.
- While an input is missing, a copy of the model learns to do without it. The model is taken back when it returns.
- An input that jumps far beyond its usual moves is taken as missing, unless the signal follows.
- Far ahead, the linear part may hardly grow, and the mean may not outrun the pace at which the signal has spread.
- A model that does much worse than repeating the last reading starts afresh.
"""

from streamsde.estimators.gp.self_tuning.filter import SelfTuningFilter

__all__ = ["SelfTuningFilter"]
