"""The tensor operations beside the bare collective, and beside PyTorch with gloo."""

import itertools
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from speed.harness import Bench, row, table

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
# PyTorch is slow, so it runs in only the first rounds, and is compared with gocomm's best of those.
TORCH_ROUNDS = 5

Times = dict[str, float]  # microseconds, by routine


def gocomm_us(bench: Bench, shape: str, tuning: str) -> Times:
    output = bench.launch(*bench.gocomm, "--routine", "all", "--shape", shape, "--host-tuning", tuning, "--format", "json")
    return {result["routine"]: result["time_us"] for result in json.loads(output)["results"]}


def floor_us(bench: Bench, shape: str) -> Times:
    size = ELEMENT_BYTES * math.prod(map(int, shape.split(",")))
    times = {}
    for name, floor, moved in ("split", "copy", size // RANKS), ("allgather", "allgather", size * RANKS), ("reducescatter", "reducescatter", size):
        times[f"{name}-first"] = times[f"{name}-last"] = float(bench.launch(bench.floor, floor, str(moved), "out", "tuned"))
    return times


def torch_us(bench: Bench, python: str, shape: str) -> Times:
    with tempfile.TemporaryDirectory() as meeting:
        # gloo works on threads of its own, so its ranks are not held to one core each.
        times: Times = json.loads(bench.launch("--bind-to", "none", python, str(Path(__file__).with_name("gloo.py")), shape, meeting))
    return times


def compare(bench: Bench) -> None:
    table("Shape", "Routine", "gocomm (µs)", "Floor", "Ratio", "Ratio of medians", "Target", "Untuned (µs)", "PyTorch (µs)", "PyTorch ÷ gocomm")
    for shape in LARGE, SMALL, NARROW:
        compare_on(bench, shape)
    if not bench.torch_python:
        print("\nPyTorch was not measured: --torch-python names a Python that has it.")


def compare_on(bench: Bench, shape: str) -> None:
    variants: dict[str, Callable[[], Times]] = {
        "gocomm": lambda: gocomm_us(bench, shape, "on"),
        "floor": lambda: floor_us(bench, shape),
        "untuned": lambda: gocomm_us(bench, shape, "off"),
    }
    if (python := bench.torch_python) and shape != NARROW:
        rounds = itertools.count()
        variants["torch"] = lambda: torch_us(bench, python, shape) if next(rounds) < TORCH_ROUNDS else {}
    runs = bench.interleave(variants)
    for routine, targets in TARGETS.items():
        ours, floor, untuned, torch = ([run[routine] for run in runs.get(name, []) if routine in run] for name in ("gocomm", "floor", "untuned", "torch"))
        ratio, of_medians = min(ours) / min(floor), statistics.median(ours) / statistics.median(floor)
        verdict = bench.verdict(ratio <= targets[shape], f"≤ {targets[shape]}")
        against_torch: tuple[str | float, str] = ("", "")
        if torch:
            lead = min(torch) / min(ours[: len(torch)])
            against_torch = min(torch), bench.verdict(lead >= LEAD_OVER_TORCH, f"{lead:.1f}")
        row(shape.replace(",", "×"), routine, min(ours), min(floor), f"{ratio:.2f}", f"{of_medians:.2f}", verdict, min(untuned), *against_torch)
