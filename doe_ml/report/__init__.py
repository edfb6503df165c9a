"""Values to the terminal and to JSON."""
