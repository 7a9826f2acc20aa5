"""This package puts the comparison of systems into words and tables."""
