"""Numerical parts that the estimators and the engine share."""
