"""This package keeps every call, item and run on disk, so that results can be recomputed."""
