"""This package loads benchmarks as items, and scores answers to their questions."""
