"""This package computes a run's results from its judgments, and draws the conclusions from them.

It decides, for example, which judge is best, which biases matter and whether the gate passes, so
that the code in `reporting` has only to present those decisions.
"""
