"""The benchmark's own targets: no overhead, quick half precision, and a short, lean sweep."""

import json
import statistics
import sys
import time

from speed.harness import Bench, row, table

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
    table("Size", "gocomm (µs)", "C, tuned", "C, plain", "Ratio to the better", "Ratio of medians", "Target")
    for label, size in SIZES.items():
        runs = bench.interleave(
            {
                "gocomm": lambda: gocomm_us(bench, size),
                "tuned": lambda: floor_us(bench, size, "tuned"),
                "plain": lambda: floor_us(bench, size, "plain"),
            }
        )
        ours, tuned, plain = (min(values) for values in runs.values())
        median, *floor_medians = (statistics.median(values) for values in runs.values())
        ratio = ours / min(tuned, plain)
        row(label, ours, tuned, plain, f"{ratio:.2f}", f"{median / min(floor_medians):.2f}", bench.verdict(ratio <= 1.05, "≤ 1.05"))
    print(f"\nAt {label}, the plain C loop takes {plain / ours:.2f} times as long ({bench.verdict(plain >= 2 * ours, 'target ≥ 2')}).")


def half_precision(bench: Bench) -> None:
    table("Size", "float32 (µs)", "float16 ÷ float32", "bfloat16 ÷ float32", "Target")
    for label, size in SIZES.items():
        runs = bench.interleave({name: lambda name=name: gocomm_us(bench, size, "-d", name) for name in ("float32", "float16", "bfloat16")})
        single, *halves = (min(values) for values in runs.values())
        row(label, single, *(f"{half / single:.2f}" for half in halves), bench.verdict(max(halves) <= 1.5 * single, "≤ 1.5"))


def sweep_seconds(bench: Bench) -> float:
    start = time.monotonic()
    bench.launch(*bench.gocomm, *SWEEP, quick_start=False)
    return time.monotonic() - start


def peak_mib(bench: Bench, *command: str) -> float:
    return max(map(int, bench.launch(sys.executable, "-c", PEAK_MEMORY, *command).split())) / KIB


def sweep(bench: Bench) -> None:
    table(f"`gocomm {' '.join(SWEEP)}`", "Measured", "Target")
    seconds = [sweep_seconds(bench) for _ in range(min(bench.rounds, 10))]
    row("Time, verified, launch included", f"{min(seconds):.2f} s (worst {max(seconds):.2f})", bench.verdict(min(seconds) < 4.6, "< 4.6 s"))
    # The C loop holds the largest size's buffer and the library's scratch, and nothing else.
    ours, bare = peak_mib(bench, *bench.gocomm, *SWEEP), peak_mib(bench, bench.floor, "allreduce", str(128 * MIB), "in", "plain")
    row("Peak memory of a rank", f"{ours:.0f} MiB", bench.verdict(ours <= bare + 64, f"≤ the C loop's {bare:.0f} MiB + 64"))
