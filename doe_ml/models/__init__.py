"""The built-in models and their one training loop. They know nothing of studies."""
