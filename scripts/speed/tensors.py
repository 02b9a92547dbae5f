"""The tensor operations beside the bare collective, and beside PyTorch with gloo."""

import itertools
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from speed.harness import Bench, pair_up, row, table

RANKS, ELEMENT_BYTES = 2, 4
LARGE, SMALL, NARROW = "2048,2,4096", "128,1,1024", "65536,8"
# The most that a routine may take on each shape, as a multiple of its floor.
TARGETS = {
    "split-first": {LARGE: 1.1, SMALL: 1.1, NARROW: 1.1},
    "split-last": {LARGE: 1.3, SMALL: 1.3, NARROW: 2.0},
    "allgather-first": {LARGE: 1.1, SMALL: 1.1, NARROW: 1.1},
    "allgather-last": {LARGE: 1.5, SMALL: 2.2, NARROW: 2.2},
    "reducescatter-first": {LARGE: 1.1, SMALL: 1.1, NARROW: 1.1},
    "reducescatter-last": {LARGE: 1.4, SMALL: 1.4, NARROW: 1.4},
}
LEAD_OVER_TORCH = 5
# PyTorch is slow, so it runs in only the first rounds.
TORCH_ROUNDS = 6

Times = dict[str, float]  # microseconds, by routine


def gocomm_us(bench: Bench, shape: str, tuning: str, routines: str = "all") -> Times:
    output = bench.launch(*bench.gocomm, "--routine", routines, "--shape", shape, "--host-tuning", tuning, "--format", "json")
    return {result["routine"]: result["time_us"] for result in json.loads(output)["results"]}


def floor_us(bench: Bench, shape: str, names: tuple[str, ...] = ("split", "allgather", "reducescatter")) -> Times:
    size = ELEMENT_BYTES * math.prod(map(int, shape.split(",")))
    floors = {"split": ("copy", size // RANKS), "allgather": ("allgather", size * RANKS), "reducescatter": ("reducescatter", size)}
    times = {}
    for name in names:
        floor, moved = floors[name]
        times[f"{name}-first"] = times[f"{name}-last"] = float(bench.launch(bench.floor, floor, str(moved), "out", "tuned"))
    return times


def torch_us(bench: Bench, python: str, shape: str) -> Times:
    with tempfile.TemporaryDirectory() as meeting:
        # gloo works on threads of its own, so its ranks are not held to one core each.
        times: Times = json.loads(bench.launch("--bind-to", "none", python, str(Path(__file__).with_name("gloo.py")), shape, meeting))
    return times


def compare(bench: Bench) -> None:
    table("Shape", "Routine", "gocomm (µs)", "Floor", "Ratio", "Target", "Untuned (µs)", "PyTorch ÷ gocomm", "Target")
    for shape in LARGE, SMALL, NARROW:
        compare_on(bench, shape)
    if not bench.torch_python:
        print("\nPyTorch was not measured: --torch-python names a Python that has it.")


def compare_on(bench: Bench, shape: str) -> None:
    variants: dict[str, Callable[[], Times]] = {
        "floor": lambda: floor_us(bench, shape),
        "gocomm": lambda: gocomm_us(bench, shape, "on"),
        "untuned": lambda: gocomm_us(bench, shape, "off"),
    }
    if (python := bench.torch_python) and shape != NARROW:
        rounds = itertools.count()
        variants["torch"] = lambda: torch_us(bench, python, shape) if next(rounds) < TORCH_ROUNDS else {}
    runs = bench.interleave(variants)
    for routine, targets in TARGETS.items():
        ours, floor, untuned, torch = ([run[routine] for run in runs.get(name, []) if routine in run] for name in ("gocomm", "floor", "untuned", "torch"))
        paired = pair_up(ours, floor)
        against_torch = ["", ""]
        if torch:
            lead = pair_up(torch, ours[: len(torch)]).ratio
            against_torch = [str(lead), bench.at_least(lead, LEAD_OVER_TORCH)]
        verdict = bench.at_most(paired.ratio, targets[shape])
        row(shape.replace(",", "×"), routine, paired.ours, paired.theirs, str(paired.ratio), verdict, statistics.median(untuned), *against_torch)


def last_axis_reduce_scatter(bench: Bench) -> None:
    """The routine that depends most on the MPI, alone, which allows more rounds."""
    routine = "reducescatter-last"
    table("Shape", f"{routine} (µs)", "Floor", "Ratio", "Target")
    for shape, target in TARGETS[routine].items():
        paired = bench.paired(lambda: gocomm_us(bench, shape, "on", routine)[routine], lambda: floor_us(bench, shape, ("reducescatter",))[routine])
        row(shape.replace(",", "×"), paired.ours, paired.theirs, str(paired.ratio), bench.at_most(paired.ratio, target))
