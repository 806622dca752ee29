"""Jobs that the first release left in Slurm's queue call `run_on_node` under this module's name."""

from compgen.execution.slurm_job import run_on_node

__all__ = ["run_on_node"]
