"""Carries on a run, such as a cool-down, a drain or a batch, from a sensor's past alone.

`finding` and `earlier` find the present run and those before it, and `rhythm` any cycle that rides on it. `drift`
continues it by its own physics, as one of the `shapes`, and `repeats` as the earlier runs went. `outlook` weighs these
against each other. A run's *age* is the time since it began, and serves as the unit of time throughout.
"""

from streamsde.estimators.runs.outlook import FEWEST, Outlook, look_ahead

__all__ = ["FEWEST", "Outlook", "look_ahead"]
