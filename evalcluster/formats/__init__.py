"""This package defines formats, each of which pairs a judge's prompt with its reply's parser."""
