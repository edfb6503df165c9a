"""Design of experiments for machine learning."""
