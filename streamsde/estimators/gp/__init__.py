"""An SDE whose drift is a Gaussian process, tracked with its state by one extended Kalman filter.

Equation numbers are those of Hostettler, Tronarp and Särkkä (2018), "Modeling the drift function in stochastic
differential equations using reduced rank Gaussian processes".

| Equations | What they are | File |
|---|---|---|
| 6, 16 | A term's separable kernel | `settings` |
| 7, 8, 12, 13 | The basis and its eigenvalues | `basis` |
| 10, 11, 14, 15, 18, 19b | The weights as linear SDEs | `temporal` |
| 1, 17, 19a | The drift | `drift` |
| 20, 23a | The mean's step and its Jacobian | `integrator` |
| 23b, 25, 26 | The covariance's step, and the update | `belief` |
| 2, 24 | A reading and its density | `sensors` |
| 21 | The likelihood of a record | `filter` |
| 22 | The hyperparameters' posterior | `streamsde.fit.posterior` |

The paper takes Euler's step on the mean and the covariance. Here the mean and its sensitivities take Runge-Kutta steps
of at most half the fastest time constant, and the covariance becomes F P Fᵀ + Q, which stays positive. A long gap is
linearised and repeated by squaring, which is exact for a linear drift. While an input is unknown, its last value stands
in and no weight is learned.
"""

from streamsde.estimators.gp.model import GPDrift
from streamsde.estimators.gp.settings import Input, Sensor, State, Term

__all__ = ["GPDrift", "Input", "Sensor", "State", "Term"]
