"""Where trials run: in worker processes, or in this one."""
