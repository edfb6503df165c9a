"""Finished trials as arrays, and as the one table of candidates."""
