"""This package prints progress and results in the terminal."""
