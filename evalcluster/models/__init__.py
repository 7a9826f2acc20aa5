"""This package finds a model's revision, files, tokenizer or server, without running it."""
