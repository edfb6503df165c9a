"""What a trial computes. Built-in runners and plug-ins share one protocol."""
