"""What a Go program pays for a call of the library, beside the same call in a C loop."""

import subprocess
from functools import partial

from speed.harness import ROOT, Bench, pair_up, row, table

# Each size in bytes, and the most that the Go program may take, as a multiple of the C loop's time.
TARGETS = {"8 B": (8, 2.0), "4 KiB": (4 << 10, 1.4), "1 MiB": (1 << 20, 1.05)}


def microseconds(bench: Bench, *command: str) -> float:
    return float(bench.launch(*command))


def compare(bench: Bench) -> None:
    loop = str(bench.directory / "allreduce-loop")
    subprocess.run(["go", "build", "-o", loop, "./scripts/speed/allreduce-loop"], cwd=ROOT, check=True)
    table("Size", "`Comm.AllReduce` (µs)", "C, plain", "Go ÷ plain", "Target", "C at `MPI_THREAD_MULTIPLE` ÷ plain", "Go ÷ that")
    for label, (size, limit) in TARGETS.items():
        in_c = partial(microseconds, bench, bench.floor, "allreduce", str(size), "in")
        go, plain, multiple = bench.interleave(
            {"go": partial(microseconds, bench, loop, str(size)), "plain": partial(in_c, "plain"), "multiple": partial(in_c, "multiple")}
        ).values()
        times = pair_up(go, plain)
        parts = (str(pair_up(multiple, plain).ratio), str(pair_up(go, multiple).ratio))
        row(label, times.ours, times.theirs, str(times.ratio), bench.at_most(times.ratio, limit), *parts)
