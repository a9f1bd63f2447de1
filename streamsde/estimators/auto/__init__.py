"""The default model: an ensemble of forecasters at several time scales, weighted by how each has predicted."""

from streamsde.estimators.contract import Estimator, Model, Setup


class Auto(Model, frozen=True, kw_only=True):
    """Has no settings: all that it needs, it learns from the stream."""

    kind = "auto"

    def build(self, setup: Setup) -> Estimator:
        from streamsde.estimators.auto.estimator import new_estimator

        return new_estimator(len(setup.inputs), setup.timezone)

    def revision(self) -> str:
        """It follows the members too, which a benchmark or a test may change while the source stays the same."""
        from streamsde.estimators.auto.estimator import prototype

        return f"{super().revision()} {prototype(0, None).layout}"
