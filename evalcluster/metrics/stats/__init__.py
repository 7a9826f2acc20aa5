"""These are general statistical methods, which know nothing of judges."""
