"""Finding the numeric signals in payloads that no config describes."""

from streamsde.ingest.discovery.finder import SignalFinder
from streamsde.ingest.discovery.names import distinct_name, stream_name
from streamsde.ingest.discovery.signals import Signal, signals_in, why_no_signal

__all__ = ["Signal", "SignalFinder", "distinct_name", "signals_in", "stream_name", "why_no_signal"]
