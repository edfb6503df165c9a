"""From a study and its finished rounds to the next round."""
