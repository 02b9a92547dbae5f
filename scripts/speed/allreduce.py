"""The benchmark's own targets: no overhead, quick half precision, and a short, lean sweep."""

import json
import statistics
import sys
import time
from functools import partial

from speed.harness import Bench, pair_up, row, table

KIB, MIB = 1 << 10, 1 << 20
SIZES = {"8 B": 8, "4 KiB": 4 * KIB, "1 MiB": MIB, "32 MiB": 32 * MIB}
SWEEP = ["-b", "8", "-e", "128M", "-f", "2"]
# Runs a rank, then prints its peak resident memory in KiB.
PEAK_MEMORY = (
    "import os, resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, close_fds=False);"
    "os.write(1, b'%d ' % resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def gocomm_us(bench: Bench, size: int, *flags: str) -> float:
    document = json.loads(bench.launch(*bench.gocomm, "-b", str(size), "-e", str(size), "--format", "json", *flags))
    return float(document["results"][0]["time_us"])


def floor_us(bench: Bench, size: int, mode: str) -> float:
    return float(bench.launch(bench.floor, "allreduce", str(size), "in", mode))


def against_floor(bench: Bench) -> None:
    table("Size", "gocomm (µs)", "C, tuned", "gocomm ÷ tuned", "Target", "C, plain", "Plain ÷ gocomm")
    for label, size in SIZES.items():
        tuned, ours, plain = bench.interleave(
            {
                "tuned": lambda: floor_us(bench, size, "tuned"),
                "gocomm": lambda: gocomm_us(bench, size),
                "plain": lambda: floor_us(bench, size, "plain"),
            }
        ).values()
        overhead, gain = pair_up(ours, tuned), pair_up(plain, ours)
        row(label, overhead.ours, overhead.theirs, str(overhead.ratio), bench.at_most(overhead.ratio, 1.03), gain.ours, str(gain.ratio))
    print(f"\nAt {label}, the target for plain ÷ gocomm is {bench.at_least(gain.ratio, 2)}.")


def half_precision(bench: Bench) -> None:
    table("Size", "float32 (µs)", "float16 ÷ float32", "Target", "bfloat16 ÷ float32", "Target")
    for label, size in SIZES.items():
        runs = bench.interleave({name: partial(gocomm_us, bench, size, "-d", name) for name in ("float16", "float32", "bfloat16")})
        ratios = (pair_up(runs[name], runs["float32"]).ratio for name in ("float16", "bfloat16"))
        row(label, statistics.median(runs["float32"]), *(cell for ratio in ratios for cell in (str(ratio), bench.at_most(ratio, 1.5))))


def sweep_seconds(bench: Bench) -> float:
    start = time.monotonic()
    bench.launch(*bench.gocomm, *SWEEP, quick_start=False)
    return time.monotonic() - start


def peak_mib(bench: Bench, *command: str) -> float:
    return max(map(int, bench.launch(sys.executable, "-c", PEAK_MEMORY, *command).split())) / KIB


def sweep(bench: Bench) -> None:
    table(f"`gocomm {' '.join(SWEEP)}`", "Measured", "Target")
    seconds = [sweep_seconds(bench) for _ in range(min(bench.rounds, 10))]
    median = statistics.median(seconds)
    row("Time, verified, launch included", f"{median:.2f} s (worst {max(seconds):.2f})", bench.verdict(median < 4.6, "< 4.6 s"))
    # The C loop holds the largest size's buffer and the library's scratch, and nothing else.
    ours, bare = peak_mib(bench, *bench.gocomm, *SWEEP), peak_mib(bench, bench.floor, "allreduce", str(128 * MIB), "in", "plain")
    row("Peak memory of a rank", f"{ours:.0f} MiB", bench.verdict(ours <= bare + 64, f"≤ the C loop's {bare:.0f} MiB + 64"))
