"""Carries on a run, such as a cool-down, a drain or a batch, from a sensor's past alone.

`finding` and `earlier` find the present run and those before it. `drift` continues it by its own physics, as one of
the `shapes`, and `repeats` as the earlier runs went. `outlook` weighs these against each other.
"""

from streamsde.estimators.runs.outlook import Outlook, look_ahead

__all__ = ["Outlook", "look_ahead"]
