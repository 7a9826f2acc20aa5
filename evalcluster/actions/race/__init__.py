"""This package carries out `stop_early=true`: judges race, and a loser gets no more calls."""
