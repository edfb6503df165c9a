"""A study to its design points: one module a family, and the measures that judge a plan."""
