"""A judge turns an item into a verdict or a score."""
