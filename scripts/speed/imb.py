"""gocomm beside Intel's IMB-MPI1, both on Intel MPI, out of place as IMB runs."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from speed import spread
from speed.allreduce import SIZES, SWEEP
from speed.harness import Bench, pair_up, row, table

# IMB takes about a second for each launch and size.
MAX_ROUNDS = 12
SWEEP_ROUNDS = 24
# A virtual machine may hand memory that has been free this long back to its host. The next program waits to get it again.
IDLE_SECONDS = 5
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


def twice(run: Callable[[], Sweep]) -> tuple[float, float]:
    """Returns the seconds of a launch on an idle machine, and of another straight after it."""
    time.sleep(IDLE_SECONDS)
    return run().seconds, run().seconds


def sweep(bench: Bench) -> None:
    if not bench.intel_mpi:
        print("\nIMB-MPI1's sweep was left out: give --intel-mpi.")
        return
    ours, theirs = partial(gocomm_sweep, bench, bench.gocomm[0]), partial(imb_sweep, bench)
    runs = bench.interleave({"gocomm": partial(twice, ours), "imb": partial(twice, theirs)}, SWEEP_ROUNDS)
    table("8 B to 128 MiB, launch included; only gocomm verifies", "gocomm (s)", "IMB-MPI1 (s)", "Ratio", "Target")
    for nth, label in enumerate(["On an idle machine", "Launched again at once"]):
        paired = pair_up(*([turn[nth] for turn in turns] for turns in runs.values()))
        row(label, paired.ours, paired.theirs, str(paired.ratio), bench.at_most(paired.ratio, 1.0))


def sweep_spread(bench: Bench) -> None:
    if not (bench.intel_mpi and bench.before):
        print("\nThe sweep's spread was left out: give --intel-mpi and --before.")
        return
    builds = {"gocomm": bench.gocomm[0], "before": bench.before}
    ours, before = bench.interleave({name: partial(gocomm_sweep, bench, binary) for name, binary in builds.items()}).values()
    paired = pair_up([run.seconds for run in ours], [run.seconds for run in before])
    table("gocomm's sweep (s)", "Before", "Ratio")
    row(paired.ours, paired.theirs, str(paired.ratio))
    spread.compare(bench, [run.times for run in ours], [run.times for run in before])
