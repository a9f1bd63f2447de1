"""The forecasters that an ensemble combines. `protocol.py` says what one is, and `catalogue.py` which there are."""
