"""This package prints the progress and the results of a run in the terminal."""
