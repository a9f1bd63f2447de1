"""The weights' posterior with the hyperparameters of their kernels integrated out.

A posterior is the prior times the likelihood. Dividing a term's prior out leaves the likelihood of its weights, which
is Gaussian. So the posterior and the evidence under any other sd and lengthscales follow without the readings.
"""

from typing import cast

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from streamsde.arrays import Matrix, Vector
from streamsde.engine.stream import Stream
from streamsde.estimators.blas import one_blas_thread
from streamsde.estimators.gp.assembly import weight_name
from streamsde.estimators.gp.basis import basis_variances
from streamsde.estimators.gp.described import DescribedEstimator
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.settings import Description, Term
from streamsde.estimators.registry import model_from_table
from streamsde.fit.hyperparameters import WIDTHS

_DRAWS = 2048  # of the hyperparameters, from their prior
# The kernel's form is itself a guess: a true drift is steeper at the edges of its data than a stationary kernel
# expects, which the many readings in the middle cannot show. So the evidence counts only to this power.
TEMPERING = 0.125
_WORK = 2e8  # multiplications at most, so a large basis gets fewer draws


def marginalise_for(stream: Stream, filter: Filter) -> None:
    """`filter` is a copy of the stream's. A self-tuning model adapts its prior itself, and is left as it is."""
    if isinstance(estimator := stream.channels[0].estimator, DescribedEstimator):
        marginalise(filter, estimator.shared.model, cast(Description, model_from_table(stream.requested)))


def marginalise(filter: Filter, model: Description, requested: Description) -> None:
    """Change a filter's belief, for each constant GP term whose sd or lengthscales `requested` leaves unset."""
    for name, state in requested.states.items():
        for place, (asked, term) in enumerate(zip(state.terms, model.states[name].terms, strict=True)):
            uncertain = asked.sd is None or len(asked.lengthscales) < len(asked.over)
            columns = [i for i, each in enumerate(filter.names) if each.startswith(weight_name(name, place, ""))]
            constant_gp = term.kernel != "linear" and term.time == "constant"
            if uncertain and constant_gp and not filter.belief.fixed[columns].any():
                with one_blas_thread():
                    _marginalise_term(filter, columns, _prior_variances(asked, term, len(columns)))


def _prior_variances(asked: Term, term: Term, size: int) -> Matrix:
    """The weights' prior variances under each draw of the hyperparameters, evenly spread over their prior."""
    count = 2 ** int(np.log2(np.clip(_WORK / size**3, 8, _DRAWS)))
    draws = ndtri(qmc.Sobol(1 + len(term.over), seed=0).random(count))
    sds = cast(float, term.sd) * np.exp(WIDTHS["sd"] * draws[:, :1] * (asked.sd is None))
    free = np.array([axis not in asked.lengthscales for axis in term.over])
    quarters = [(term.domain[axis][1] - term.domain[axis][0]) / 4 for axis in term.over]
    given = [term.lengthscales[axis] for axis in term.over]
    lengths = np.where(free, quarters * np.exp(WIDTHS["lengthscales"] * draws[:, 1:]), given)
    variances: Matrix = sds**2 * basis_variances(term, lengths)
    return variances


def _marginalise_term(filter: Filter, columns: list[int], variances: Matrix) -> None:
    """In units of the prior sds in use, the likelihood has the precision P⁻¹ − I."""
    belief, weights, identity = filter.belief, filter.integrator.weights, np.eye(len(columns))
    unit = np.sqrt(weights.prior_variance[columns])
    mean = (belief.mean[columns] - weights.prior_mean[columns]) / unit
    covariance = belief.covariance[np.ix_(columns, columns)] / np.outer(unit, unit)
    precision = np.linalg.inv(covariance)

    ratios = np.sqrt(variances) / unit
    scaling = ratios[:, :, None] * ratios[:, None, :]
    precisions = identity + scaling * (precision - identity)
    signs, log_determinants = np.linalg.slogdet(precisions)
    covariances = scaling * np.linalg.inv(precisions)
    means = covariances @ (precision @ mean)
    log_evidence = (means @ (precision @ mean) - log_determinants) / 2
    shares: Vector = softmax(np.where(signs > 0, TEMPERING * log_evidence, -np.inf))
    mixed_mean = shares @ means
    mixed = np.tensordot(shares, covariances, 1) + (shares * (means - mixed_mean).T) @ (means - mixed_mean)

    if np.isfinite(mixed).all():  # the other components follow by their regression on these weights
        regression = belief.covariance[:, columns] / unit @ precision
        belief.mean += regression @ (mixed_mean - mean)
        belief.covariance += regression @ (mixed - covariance) @ regression.T
