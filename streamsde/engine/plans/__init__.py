"""What a sensor would read under planned inputs. No question changes a stream."""

from streamsde.engine.plans.planner import Outlook, Planner

__all__ = ["Outlook", "Planner"]
