"""`streamsde report`: what happened to some sensors in a span of time, as one page that runs no script."""

from streamsde.web.period_report.facts import Period, SensorFacts, gather
from streamsde.web.period_report.page import report_page

__all__ = ["Period", "SensorFacts", "gather", "report_page"]
