"""Forecasts hours and days ahead, from the same time on earlier days and weeks."""
