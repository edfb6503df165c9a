"""Trials on Dask workers, which Slurm may provide."""
