"""The asv benchmarks: time and peak memory of every workload."""

import sys

from . import workloads

# Reports the peak memory of its child, which asv's own measure would miss.
CHILD_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Operations:
    params = (list(workloads.OPERATIONS), list(workloads.SIZES))
    param_names = ("operation", "size")
    timeout, rounds, repeat = 300, 1, (2, 5, 10.0)

    def setup(self, operation: str, size: str) -> None:
        self.call = workloads.OPERATIONS[operation](workloads.SIZES[size])

    def time_call(self, operation: str, size: str) -> None:
        self.call()

    def peakmem_call(self, operation: str, size: str) -> None:
        self.call()


class Processes:
    params = ([*workloads.COMMANDS, "cold-start"], list(workloads.SIZES))
    param_names = ("command", "size")
    timeout, rounds, number, repeat, warmup_time = 300, 1, 1, 3, 0

    def setup(self, command: str, size: str) -> None:
        self.call = workloads.python(workloads.SIZES[size], *workloads.process(command))

    def time_run(self, command: str, size: str) -> None:
        self.call()

    def track_peak_memory(self, command: str, size: str) -> int:
        return int(
            workloads.python(
                workloads.SIZES[size], "-c", CHILD_PEAK, sys.executable, *workloads.process(command)
            )().stdout
        )

    track_peak_memory.unit = "bytes"
