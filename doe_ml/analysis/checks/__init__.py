"""The warnings that come with the findings."""
