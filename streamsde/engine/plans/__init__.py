"""What a sensor would read under planned inputs. No question changes a stream."""

from streamsde.engine.plans.planner import Outlook, Planner
from streamsde.engine.plans.schedule import Plan

__all__ = ["Outlook", "Plan", "Planner"]
