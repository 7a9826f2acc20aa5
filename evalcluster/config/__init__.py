"""This package turns the user's command line and config files into a checked, typed Config."""
