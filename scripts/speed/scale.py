"""Whether time and memory grow faster than the work, at ten times the usual size or more."""

import sys
import time

from speed.allreduce import KIB, PEAK_MEMORY
from speed.harness import Bench, row, table

ROUNDS = 6


def seconds(bench: Bench, ranks: int, *flags: str) -> float:
    start = time.monotonic()
    bench.launch(*bench.gocomm, *flags, ranks=ranks)
    return time.monotonic() - start


def peak_mib(bench: Bench, ranks: int, *flags: str) -> float:
    """Needs a launch of its own, as one Python per rank takes as long to start as the job."""
    return max(map(int, bench.launch(sys.executable, "-c", PEAK_MEMORY, *bench.gocomm, *flags, ranks=ranks).split())) / KIB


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
    table("From, to", "Work", "Time (s)", "Ratio", "Target", "A rank's peak memory (MiB)", "Ratio")
    for label, (work, small, large) in cases.items():
        took = bench.paired(lambda: seconds(bench, *large), lambda: seconds(bench, *small), ROUNDS)
        least, most = peak_mib(bench, *small), peak_mib(bench, *large)
        times = f"{took.theirs:.2f}, {took.ours:.2f}", str(took.ratio), bench.at_most(took.ratio, work)
        row(label, f"×{work}", *times, f"{least:.0f}, {most:.0f}", bench.verdict(most <= work * least, f"{most / least:.1f}"))
