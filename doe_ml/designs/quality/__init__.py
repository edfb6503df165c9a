"""The measures that judge a design: its aliases, balance and power."""
