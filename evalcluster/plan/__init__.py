"""This package turns a config and its data into the cells of a sweep."""
