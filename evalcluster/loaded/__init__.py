"""This package opens an exported judge, and calls it in the user's own process."""
