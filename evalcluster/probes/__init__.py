"""This package defines probes, which change a response to reveal what else sways a judge.

docs/fairness.md describes each probe.
"""
