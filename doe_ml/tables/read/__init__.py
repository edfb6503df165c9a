"""From a file in any supported format to a frame."""
