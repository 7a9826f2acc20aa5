"""The Transformers engine runs a checkpoint in padded or packed batches."""
