"""Carrying out runs: in this process, in workers, or on Slurm."""
