"""Computer-generated designs, found by point exchange."""
