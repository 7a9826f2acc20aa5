"""This package runs calls on Ray Data and training on Ray Train."""
