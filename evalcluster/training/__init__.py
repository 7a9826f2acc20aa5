"""This package makes the examples that models are fine-tuned on, and runs the training."""
