"""Time `task: mcd` with its defaults, which choose 10,000 rows, and print the divergences that it reaches."""

import time

from measurements import report

from generator.tasks import TASKS

if __name__ == "__main__":
    start = time.process_time()
    splits = list(TASKS.parse("mcd").make_splits())
    report("mcd", [{"cpu_seconds": time.process_time() - start, **splits[-1].notes["divergence"]}])
