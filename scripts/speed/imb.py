"""gocomm beside Intel's IMB-MPI1, both on Intel MPI, out of place as IMB runs."""

import json
import mmap
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from speed import spread
from speed.allreduce import MIB, SIZES, SWEEP
from speed.harness import Bench, pair_up, row, table

# IMB takes about a second for each launch and size.
MAX_ROUNDS = 12
SWEEP_ROUNDS = 24
SWEEP_SIZES = [1 << power for power in range(3, 28)]
# Two buffers of the largest size on each of two ranks, and some to spare.
SWEEP_MEMORY = 640 * MIB


def launch(bench: Bench, *command: str) -> tuple[float, str]:
    """Returns the seconds and the output."""
    programs = Path(bench.intel_mpi or "", "bin")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "I_MPI_FABRICS": "shm"}
    start = time.monotonic()
    done = subprocess.run([programs / "mpirun", "-np", "2", *command], env=environment, check=True, capture_output=True, text=True)
    return time.monotonic() - start, done.stdout


def per_call(bench: Bench) -> None:
    if not bench.intel_mpi:
        print("\nIMB-MPI1 was left out: give --intel-mpi.")
        return

    def ours(size: int) -> float:
        _, text = launch(bench, *bench.gocomm, "-b", str(size), "-e", str(size), "--placement", "out", "--format", "json")
        return float(json.loads(text)["results"][0]["time_us"])

    def theirs(size: int) -> float:
        power = size.bit_length() - 1
        # By default IMB makes one call of a large size, and puts a barrier between calls.
        _, text = launch(bench, "IMB-MPI1", "Allreduce", "-msglog", f"{power}:{power}", "-iter", "20000,400", "-sync", "0")
        return next(float(line.split()[4]) for line in text.splitlines() if line.split()[:1] == [str(size)])

    table("Size", "gocomm (µs)", "IMB-MPI1 (µs)", "Ratio")
    for label, size in SIZES.items():
        paired = bench.paired(lambda: ours(size), lambda: theirs(size), MAX_ROUNDS)
        row(label, paired.ours, paired.theirs, str(paired.ratio))


def gocomm_sweep(bench: Bench, binary: str) -> tuple[float, spread.Times]:
    seconds, text = launch(bench, binary, "--backend", "mpi", *SWEEP, "--placement", "out", "--format", "json")
    verified = {result["bytes"]: result["time_us"] for result in json.loads(text)["results"] if result["wrong"] == 0}
    if list(verified) != SWEEP_SIZES:
        sys.exit(f"{binary} verified only these sizes: {list(verified)}")
    return seconds, verified


def imb_sweep(bench: Bench) -> tuple[float, spread.Times]:
    return launch(bench, "IMB-MPI1", "Allreduce", "-msglog", "3:27")[0], {}


def on_resident_memory(run: Callable[[], tuple[float, spread.Times]]) -> float:
    """A virtual machine may hand its free huge pages back to its host. The next program to touch them then waits for the host."""
    with mmap.mmap(-1, SWEEP_MEMORY, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(SWEEP_MEMORY // mmap.PAGESIZE)
    return run()[0]


def sweep(bench: Bench) -> None:
    if not bench.intel_mpi:
        print("\nIMB-MPI1's sweep was left out: give --intel-mpi.")
        return
    variants = {"gocomm": lambda: gocomm_sweep(bench, bench.gocomm[0]), "imb": lambda: imb_sweep(bench)}
    resident = bench.paired(lambda: on_resident_memory(variants["gocomm"]), lambda: on_resident_memory(variants["imb"]), SWEEP_ROUNDS)
    if before := bench.before:
        variants = {"before": lambda: gocomm_sweep(bench, before)} | variants
    runs = bench.interleave(variants, SWEEP_ROUNDS)
    seconds = {name: [each[0] for each in launches] for name, launches in runs.items()}

    table("8 B to 128 MiB, launch included; only gocomm verifies", "gocomm (s)", "Beside it (s)", "Ratio", "Target")
    for label, paired in {"IMB-MPI1": pair_up(seconds["gocomm"], seconds["imb"]), "IMB-MPI1, with free memory touched first": resident}.items():
        row(label, paired.ours, paired.theirs, str(paired.ratio), bench.at_most(paired.ratio, 1.0))
    if before:
        paired = pair_up(seconds["gocomm"], seconds["before"])
        row("The build before", paired.ours, paired.theirs, str(paired.ratio), "")
        spread.compare(bench, [times for _, times in runs["gocomm"]], [times for _, times in runs["before"]])
