"""The time and memory that gocomm plan takes on large graphs, from reading the file to writing the JSON."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from speed.harness import Bench, row, table

NODES = (1_000, 10_000, 50_000, 100_000)
# The range of a tensor's bytes, and whether a compute node follows each all-gather.
GRAPHS = {
    "Tensors of 4 KB to 200 MB": (4e3, 2e8, True),
    "Tensors of 1 to 10 KB": (1e3, 1e4, True),
    "The same, and every node an all-gather": (1e3, 1e4, False),
}
LATENCY_US, BYTES_PER_US = 25, 40_000


def nodes(count: int, smallest: float, largest: float, computes: bool) -> Iterator[dict[str, object]]:
    """Compute is about as long as communication, which leaves the search the most to choose from."""
    rng = random.Random(1)
    for i in range(count // 2 if computes else count):
        size = int(smallest * (largest / smallest) ** rng.random())
        gather = {"name": f"w{i}", "kind": "allgather", "bytes": size, "peak_bytes": rng.randrange(70 << 30, 71 << 30)}
        work = {"time_us": rng.expovariate(1) * size / BYTES_PER_US}
        yield from [gather, {"name": f"op{i}", "kind": "compute", **work}] if computes else [gather | work]


def write_graph(path: Path, graph: Iterator[dict[str, object]]) -> None:
    """Holding the graph would raise the peak memory that a child process starts from."""
    with path.open("w") as file:
        for i, node in enumerate(graph):
            file.write((",\n" if i else '{"nodes": [\n') + json.dumps(node))
        file.write("]}\n")


def run(command: list[str]) -> tuple[float, float]:
    """Returns seconds and MB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def measure(bench: Bench) -> None:
    model, graph = bench.directory / "model.csv", bench.directory / "graph.json"
    model.write_text("bytes,time_us\n" + "".join(f"{2**p},{LATENCY_US + 2**p / BYTES_PER_US:.6f}\n" for p in range(2, 32)))
    command = [bench.gocomm[0], "plan", f"--graph={graph}", f"--model={model}", "--device-memory=80G", "--format=json"]
    table("Graph", *(f"{count:,} nodes" for count in NODES), "Peak memory")
    for name, shape in GRAPHS.items():
        cells, peak = [name], 0.0
        for count in NODES:
            write_graph(graph, nodes(count, *shape))
            seconds, megabytes = zip(*(run(command) for _ in range(3)))
            median = statistics.median(seconds)
            cells.append(bench.verdict(median < 2, f"{median:.2f} s"))
            peak = max(peak, *megabytes)
        row(*cells, bench.verdict(peak < 500, f"{peak:.0f} MB"))
