"""Fine-tuning: which models are trained, on which examples, and the loop that does it."""
