"""What can be chosen about each model. None needs JAX, so a study is planned without it."""
