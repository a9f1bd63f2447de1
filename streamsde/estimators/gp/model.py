"""The model `gp-drift`: which estimator its settings call for."""

from collections.abc import Sequence

from streamsde.estimators.contract import Estimator, Setup
from streamsde.estimators.gp.described import DescribedEstimator
from streamsde.estimators.gp.relearning import Relearner
from streamsde.estimators.gp.self_tuning.estimator import SelfTuningEstimator
from streamsde.estimators.gp.settings import Description


class GPDrift(Description, frozen=True, kw_only=True):
    """With `states`, the model that they describe. Without, one that sets itself up from the stream."""

    kind = "gp-drift"

    def build(self, setup: Setup) -> Estimator:
        joint = self.build_joint(setup)
        return joint[0] if joint else SelfTuningEstimator(len(setup.inputs), **self.self_tuning_settings())

    def build_joint(self, setup: Setup) -> Sequence[Estimator] | None:
        if not self.states:
            return None
        shared = Relearner(self.bound(setup), setup.seed)
        return [DescribedEstimator(shared, sensor) for sensor in range(len(shared.model.sensors))]
