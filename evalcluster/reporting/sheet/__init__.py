"""This package writes the sheet of `action=label`, and says how to fill it in."""
