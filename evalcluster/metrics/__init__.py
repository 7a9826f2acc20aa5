"""This package computes metrics and their intervals from judgments, with pure functions.

docs/metrics.md defines every metric.
"""
