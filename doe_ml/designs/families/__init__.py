"""The textbook designs, one module for each family."""
