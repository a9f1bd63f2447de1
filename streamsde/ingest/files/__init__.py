"""Recorded files to readings: CSV and its like, workbooks, JSON Lines and Parquet."""
