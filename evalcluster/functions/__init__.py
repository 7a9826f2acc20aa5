"""This package finds, identifies and inspects the Python functions that users give as judges."""
