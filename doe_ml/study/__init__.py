"""A study as values: factors, their coding, constraints and trials; and the study file."""
