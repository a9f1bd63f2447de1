"""An SDE whose drift is a Gaussian process, tracked with its state by one extended Kalman filter.

Equation numbers are those of Hostettler, Tronarp and Särkkä (2018), "Modeling the drift function in stochastic
differential equations using reduced rank Gaussian processes". docs/gp-drift.md says which file holds each.
"""

from streamsde.estimators.gp.model import GPDrift
from streamsde.estimators.gp.settings import Input, Sensor, State, Term

__all__ = ["GPDrift", "Input", "Sensor", "State", "Term"]
