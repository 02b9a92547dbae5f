"""Builds and launches the variants, and prints tables."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
# The transport that Open MPI picks on one host anyway. Naming it saves probing for the others.
QUICK_START = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}

Result = TypeVar("Result")


class Bench:
    def __init__(self, directory: Path, rounds: int, torch_python: str | None, intel_mpi: str | None) -> None:
        self.directory = directory
        self.intel_mpi = intel_mpi
        self.rounds = rounds
        self.torch_python = torch_python
        self.missed = False
        self.gocomm = [str(directory / "gocomm"), "--backend", "mpi"]
        self.floor = str(directory / "floor")
        subprocess.run(["go", "build", "-o", self.gocomm[0], "."], cwd=ROOT, check=True)
        subprocess.run(["mpicc", "-O2", ROOT / "scripts/floor.c", "-o", self.floor], check=True)

    def launch(self, *command: str, quick_start: bool = True, ranks: int = 2) -> str:
        environment = ENVIRONMENT | QUICK_START if quick_start else ENVIRONMENT
        crowd = ["--oversubscribe"] if ranks > 2 else []
        done = subprocess.run(["mpirun", *crowd, "-np", str(ranks), *command], env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def interleave(self, variants: dict[str, Callable[[], Result]], max_rounds: int = sys.maxsize) -> dict[str, list[Result]]:
        names = list(variants)
        values: dict[str, list[Result]] = {name: [] for name in names}
        for turn in range(min(self.rounds, max_rounds)):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                values[name].append(variants[name]())
        return values

    def verdict(self, met: bool, target: str) -> str:
        self.missed |= not met
        return target if met else f"{target}: MISSED"


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.{3 if cell < 10 else 0}f}" for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
