"""Builds and launches the variants, compares them in paired rounds, and prints tables."""

import itertools
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
# The transport that Open MPI picks on one host anyway. Naming it saves probing for the others.
QUICK_START = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
# For Open MPI 4 and 5. Other launchers need no leave to start more ranks than there are cores.
OVERSUBSCRIBE = {"OMPI_MCA_rmaps_base_oversubscribe": "1", "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ratio:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        interval = f"{self.low:.2f} to {self.high:.2f}" if math.isfinite(self.high) else "too few rounds"
        return f"{self.value:.2f} ({interval})"


@dataclass(frozen=True)
class Paired:
    """Each program's median, and the median of each round's ours ÷ theirs."""

    ours: float
    theirs: float
    ratio: Ratio


def pair_up(ours: Sequence[float], theirs: Sequence[float]) -> Paired:
    """Takes one value a round from each. The interval is the sign test's, which assumes no distribution and needs 6 rounds."""
    ratios = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    rounds = len(ratios)
    # The number of ratios below the true median is binomial. Each tail may hold 1/40 of the 2^rounds outcomes.
    rank = sum(40 * outcomes <= 2**rounds for outcomes in itertools.accumulate(math.comb(rounds, k) for k in range(rounds)))
    low, high = (ratios[rank - 1], ratios[-rank]) if rank else (0.0, math.inf)
    return Paired(statistics.median(ours), statistics.median(theirs), Ratio(statistics.median(ratios), low, high))


@dataclass
class Bench:
    directory: Path
    rounds: int
    mpirun: str
    mpicc: str
    torch_python: str | None
    intel_mpi: str | None
    before: str | None

    def __post_init__(self) -> None:
        self.missed = False
        self.gocomm = [str(self.directory / "gocomm"), "--backend", "mpi"]
        self.floor = str(self.directory / "floor")
        subprocess.run(["go", "build", "-o", self.gocomm[0], "."], cwd=ROOT, check=True)
        subprocess.run([self.mpicc, "-O2", ROOT / "scripts/floor.c", "-o", self.floor], check=True)

    def launch(self, *command: str, quick_start: bool = True, ranks: int = 2) -> str:
        environment = ENVIRONMENT | (QUICK_START if quick_start else {}) | (OVERSUBSCRIBE if ranks > 2 else {})
        done = subprocess.run([self.mpirun, "-np", str(ranks), *command], env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def interleave(self, variants: dict[str, Callable[[], Result]], max_rounds: int = sys.maxsize) -> dict[str, list[Result]]:
        """A round runs every variant once. Every other round runs them in reverse, so that a drift favours none."""
        names = list(variants)
        values: dict[str, list[Result]] = {name: [] for name in names}
        for turn in range(min(self.rounds, max_rounds)):
            for name in reversed(names) if turn % 2 else names:
                values[name].append(variants[name]())
        return values

    def paired(self, ours: Callable[[], float], theirs: Callable[[], float], max_rounds: int = sys.maxsize) -> Paired:
        """For more than two programs, or several values a launch, use interleave and pair_up."""
        return pair_up(*self.interleave({"ours": ours, "theirs": theirs}, max_rounds).values())

    def at_most(self, ratio: Ratio, limit: float) -> str:
        return self.interval_verdict(ratio.high <= limit, ratio.low > limit, f"≤ {limit}")

    def at_least(self, ratio: Ratio, limit: float) -> str:
        return self.interval_verdict(ratio.low >= limit, ratio.high < limit, f"≥ {limit}")

    def interval_verdict(self, met: bool, missed: bool, target: str) -> str:
        """A target that lies inside the interval is neither met nor missed."""
        if missed:
            return self.verdict(False, target)
        return f"{target}: {'met' if met else 'not resolved'}"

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
