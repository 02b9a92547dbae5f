"""gocomm beside Intel's IMB-MPI1, both on Intel MPI, out of place as IMB runs."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from speed import spread
from speed.allreduce import SIZES, SWEEP
from speed.harness import Bench, Paired, pair_up, row, table

# IMB takes about a second for each launch and size.
MAX_ROUNDS = 12
SWEEP_ROUNDS = 24
SWEEP_SIZES = [1 << power for power in range(3, 28)]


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


class Sweep(NamedTuple):
    seconds: float
    times: spread.Times


def gocomm_sweep(bench: Bench, binary: str) -> Sweep:
    seconds, text = launch(bench, binary, "--backend", "mpi", *SWEEP, "--placement", "out", "--format", "json")
    verified = {result["bytes"]: result["time_us"] for result in json.loads(text)["results"] if result["wrong"] == 0}
    if list(verified) != SWEEP_SIZES:
        sys.exit(f"{binary} verified only these sizes: {list(verified)}")
    return Sweep(seconds, verified)


def imb_sweep(bench: Bench) -> Sweep:
    return Sweep(launch(bench, "IMB-MPI1", "Allreduce", "-msglog", "3:27")[0], {})


def sweep(bench: Bench) -> None:
    """Each program runs twice in its turn. A virtual machine may hand idle huge pages back to its host, and a
    first launch then waits to get them again."""
    if not bench.intel_mpi:
        print("\nIMB-MPI1's sweep was left out: give --intel-mpi.")
        return
    variants = {
        "gocomm": lambda: [gocomm_sweep(bench, bench.gocomm[0]) for _ in range(2)],
        "imb": lambda: [imb_sweep(bench) for _ in range(2)],
    }
    if before := bench.before:
        variants["before"] = lambda: [gocomm_sweep(bench, before)]
    runs = bench.interleave(variants, SWEEP_ROUNDS)

    def beside(other: str, nth: int) -> Paired:
        return pair_up(*([turn[nth].seconds for turn in runs[name]] for name in ("gocomm", other)))

    table("8 B to 128 MiB, launch included; only gocomm verifies", "gocomm (s)", "The other (s)", "Ratio", "Target")
    for label, paired in {"IMB-MPI1, first launch": beside("imb", 0), "IMB-MPI1, second launch": beside("imb", 1)}.items():
        row(label, paired.ours, paired.theirs, str(paired.ratio), bench.at_most(paired.ratio, 1.0))
    if before:
        paired = beside("before", 0)
        row("The earlier build, first launch", paired.ours, paired.theirs, str(paired.ratio), "")
        spread.compare(bench, *([turn[0].times for turn in runs[name]] for name in ("gocomm", "before")))
