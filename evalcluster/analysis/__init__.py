"""This package turns a run's judgments into typed results, and makes every decision about them."""
