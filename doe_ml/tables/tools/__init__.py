"""What the tool that wrote a table tells of it: one reader for each tool."""
