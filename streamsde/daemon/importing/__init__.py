"""Recorded files into the history, and from there into the models: `streamsde import` and a stream's `history`.

`recorded` reads the files, `plan` decides which series is whose, by the `names` that they share, and `storing` writes
them, leaving for each sensor a bounded past. The daemon takes that through its journal; see `streams/imports.py`.
"""
