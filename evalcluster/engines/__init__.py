"""This package holds the engines, which run a model on requests and return its replies.

They contain no logic that is specific to judging.
"""
