"""This package finds the calls that a sweep lacks, makes them, and stores them."""
