"""The report as an HTML page or as Markdown."""
