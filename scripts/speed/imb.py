"""gocomm beside Intel's IMB-MPI1, both on Intel MPI, out of place as IMB runs."""

import json
import os
import subprocess
import time
from pathlib import Path

from speed.allreduce import SIZES, SWEEP
from speed.harness import Bench, row, table

# IMB takes about a second for each launch and size.
MAX_ROUNDS = 8


def compare(bench: Bench) -> None:
    if not bench.intel_mpi:
        print("\nIMB-MPI1 was left out: give --intel-mpi.")
        return
    programs = Path(bench.intel_mpi, "bin")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "I_MPI_FABRICS": "shm"}

    def launch(*command: str) -> str:
        return subprocess.run([programs / "mpirun", "-np", "2", *command], env=environment, check=True, capture_output=True, text=True).stdout

    def ours(size: int) -> float:
        text = launch(*bench.gocomm, "-b", str(size), "-e", str(size), "--placement", "out", "--format", "json")
        return float(json.loads(text)["results"][0]["time_us"])

    def theirs(size: int) -> float:
        power = size.bit_length() - 1
        # By default IMB makes one call of a large size, and puts a barrier between calls.
        text = launch("IMB-MPI1", "Allreduce", "-msglog", f"{power}:{power}", "-iter", "20000,400", "-sync", "0")
        return next(float(line.split()[4]) for line in text.splitlines() if line.split()[:1] == [str(size)])

    def seconds(*command: str) -> float:
        start = time.monotonic()
        launch(*command)
        return time.monotonic() - start

    table("Size", "gocomm (µs)", "IMB-MPI1 (µs)", "Ratio")
    for label, size in SIZES.items():
        best = [min(times) for times in bench.interleave({"gocomm": lambda: ours(size), "imb": lambda: theirs(size)}, MAX_ROUNDS).values()]
        row(label, *best, f"{best[0] / best[1]:.2f}")
    sweeps = {"gocomm": lambda: seconds(*bench.gocomm, *SWEEP, "--placement", "out"), "imb": lambda: seconds("IMB-MPI1", "Allreduce", "-msglog", "3:27")}
    best = [min(times) for times in bench.interleave(sweeps, 3).values()]
    row("8 B to 128 MiB, launch included; only gocomm verifies", *(f"{each:.2f} s" for each in best), f"{best[0] / best[1]:.2f}")
