"""This package batches prompts by joining them end to end in one row, with no padding.

A prefix that several prompts share is computed once, and its keys and values are reused.
"""
