"""The numbers behind each figure and the profiler."""
