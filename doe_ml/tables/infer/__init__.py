"""What a table's columns are: factors, blocks, the response or other metrics."""
