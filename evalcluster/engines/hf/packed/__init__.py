"""Packed batches put many prompts in one row, and read a shared prefix once."""
