"""What the binary costs before it measures anything."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from speed.harness import ROOT, Bench, row, table

BARE = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }\n"


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def measure(bench: Bench) -> None:
    bare, stripped = bench.directory / "bare", bench.directory / "stripped"
    subprocess.run([bench.mpicc, "-xc", "-", "-o", bare], input=BARE, text=True, check=True)
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", stripped, "."], cwd=ROOT, check=True)
    one_size = [*bench.gocomm, "-b", "8", "-e", "8"]
    actions: dict[str, Callable[[], object]] = {
        "version": lambda: subprocess.run([bench.gocomm[0], "--version"], check=True, stdout=subprocess.DEVNULL),
        "bare": lambda: bench.launch(str(bare)),
        "fixed": lambda: bench.launch(*one_size, "-n", "20"),
        "default": lambda: bench.launch(*one_size),
    }
    runs = bench.interleave({name: lambda action=action: milliseconds(action) for name, action in actions.items()})
    version, baseline = statistics.median(runs["version"]), statistics.median(runs["bare"])
    megabytes = Path(stripped).stat().st_size / 1e6
    table("Start-up", "Measured", "Target")
    row("`gocomm --version`", f"{version:.1f} ms", bench.verdict(version < 15, "< 15 ms"))
    for flags, name in {"-b 8 -e 8": "default", "-b 8 -e 8 -n 20": "fixed"}.items():
        extra = statistics.median(ours - theirs for ours, theirs in zip(runs[name], runs["bare"]))
        row(f"`{flags}`, beyond a bare MPI program's {baseline:.0f} ms", f"{extra:.0f} ms", bench.verdict(extra <= 50, "≤ 50 ms"))
    row("The stripped binary", f"{megabytes:.1f} MB", bench.verdict(megabytes < 12, "< 12 MB"))
