"""The study file: its YAML, its schema, and the errors that point at a line."""
