"""Brings what an earlier release stored up to the present format. No other code knows an earlier format."""
