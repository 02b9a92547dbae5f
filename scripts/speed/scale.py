"""Whether time and memory grow faster than the work, at ten times the usual size or more."""

import sys
import time

from speed.allreduce import KIB, PEAK_MEMORY
from speed.harness import Bench, row, table


def cost(bench: Bench, ranks: int, *flags: str) -> tuple[float, float]:
    """Returns the seconds of a launch, and the most MiB that a rank held."""
    start = time.monotonic()
    bench.launch(*bench.gocomm, *flags, ranks=ranks)
    seconds = time.monotonic() - start
    # A launch of its own, as one Python per rank takes as long to start as the job.
    peaks = bench.launch(sys.executable, "-c", PEAK_MEMORY, *bench.gocomm, *flags, ranks=ranks)
    return seconds, max(map(int, peaks.split())) / KIB


def pattern(bench: Bench, rows: int) -> list[str]:
    path = bench.directory / f"{rows}.csv"
    path.write_text("routine,num_samples,datatype,nranks,calls\n" + "".join(f"allreduce,{1 + i % 1000},float32,2,1\n" for i in range(rows)))
    return ["--patternfile", str(path), "-n", "20"]


def measure(bench: Bench) -> None:
    few_calls = ["-n", "3", "-w", "1"]
    cases = {
        # An allreduce moves 2(n - 1) times its size.
        "4 to 64 ranks, 1 MiB each": (21, (4, "-b", "1M", "-e", "1M", *few_calls), (64, "-b", "1M", "-e", "1M", *few_calls)),
        "256 MiB to 4 GiB": (16, (2, "-b", "256M", *few_calls), (2, "-b", "4G", *few_calls)),
        "1,000 to 10,000 pattern rows": (10, (2, *pattern(bench, 1_000)), (2, *pattern(bench, 10_000))),
    }
    table("From, to", "Work", "Time (s)", "Ratio", "A rank's peak memory (MiB)", "Ratio")
    for label, (work, *jobs) in cases.items():
        runs = bench.interleave({str(i): lambda job=job: cost(bench, *job) for i, job in enumerate(jobs)}, 2)
        (small_time, small_memory), (large_time, large_memory) = (min(values) for values in runs.values())
        growth = [bench.verdict(ratio <= work, f"{ratio:.1f}") for ratio in (large_time / small_time, large_memory / small_memory)]
        row(label, f"×{work}", f"{small_time:.2f}, {large_time:.2f}", growth[0], f"{small_memory:.0f}, {large_memory:.0f}", growth[1])
