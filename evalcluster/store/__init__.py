"""The store keeps every call, the items, and each run, so that all else can be derived."""
