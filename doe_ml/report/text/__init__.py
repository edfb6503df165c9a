"""The findings as sentences and tables, for any medium."""
