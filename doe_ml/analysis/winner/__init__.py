"""Which settings are best, and what they score."""
