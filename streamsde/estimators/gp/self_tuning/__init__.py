"""The GP-drift model for a stream of which nothing is known."""

from streamsde.estimators.gp.self_tuning.filter import SelfTuningFilter

__all__ = ["SelfTuningFilter"]
