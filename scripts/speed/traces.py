"""gocomm analyze, against Python's json.load and PyTorch's torchfrtrace, on made-up files."""

import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path

from speed.harness import Bench, row, table

ROUNDS = 6
DUMP_RANKS, DUMP_ENTRIES, ABSENT_RANK = 256, 2000, 77
HANG_EXIT = 7

# Events are laid out as PyTorch's profiler writes them.
EVENT = """  {{
    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 4515, "tid": {thread},
    "ts": {start:.3f}, "dur": {duration:.3f},
    "args": {{
      "External id": {id},{args}
    }}
  }},
"""
FLOW = """  {{
    "ph": "{phase}", "id": {id}, "pid": 0, "tid": 7, "ts": {start:.3f},
    "cat": "ac2g", "name": "ac2g"
  }},
"""
SHAPES = '"Record function id": 0, "Input type": ["float", "float"], "Input Strides": [[384, 1], [384, 1]], "Input Dims": [[8192, 384], [384, 384]], "Ev Idx": 7'
LAUNCH = '"queued": 0, "device": 0, "context": 1, "registers per thread": 96, "shared memory": 0, "grid": [108, 1, 1], "block": [128, 1, 1]'
GEMM = "void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>(cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4::Params)"
CALL = (
    '"Collective name": "allreduce", "In msg nelems": 1048576, "Out msg nelems": 1048576, "Group size": 8, "dtype": "Float", '
    '"In split size": "[]", "Out split size": "[]", "Process Group Name": "0", "Process Group Description": "default_pg", '
    '"Process Group Ranks": "[0, 1, 2, 3, 4, 5, 6, 7]"'
)


def kernel_events(number: int) -> str:
    """An operator, its launch and its kernel. Every 50th is an all-reduce."""
    start, communicates = 4458676416788.066 + 100 * number, number % 50 == 0

    def event(category: str, name: str, thread: int, offset: float, duration: float, args: str) -> str:
        return EVENT.format(category=category, name=name, thread=thread, start=start + offset, duration=duration, id=number, args=args)

    return "".join(
        [
            event("cpu_op", "record_param_comms", 4515, 0, 20, CALL) if communicates else event("cpu_op", "aten::mm", 4515, 0, 20, SHAPES),
            event("cpu_op", "aten::empty", 4515, 1, 2, SHAPES),
            event("cuda_runtime", "cudaLaunchKernel", 4515, 5, 6, f'"cbid": 211, "correlation": {number}'),
            FLOW.format(phase="s", id=number, start=start + 5),
            event(
                "kernel",
                "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)" if communicates else GEMM,
                7, 30, 60, f'"stream": 7, "correlation": {number}, {LAUNCH}' + (", " + CALL if communicates else ""),
            ),
            FLOW.format(phase="f", id=number, start=start + 30),
        ]
    )


def write_trace(path: Path, rank: int, size: int) -> None:
    with path.open("w") as file:
        written = file.write(f'{{\n  "schemaVersion": 1,\n  "distributedInfo": {{"backend": "nccl", "rank": {rank}, "world_size": 8}},\n  "traceEvents": [\n')
        number = 1
        while written < size:
            written += file.write(kernel_events(number))
            number += 1
        file.write('  {"ph": "i", "name": "Record Window End", "s": "g", "pid": "", "tid": "", "ts": 0}\n  ]\n}\n')


def write_dump(path: Path, rank: int) -> None:
    """Three of four calls are in a group of 8, and one rank misses the last call of all ranks."""
    first = rank // 8 * 8
    groups = [("0", "default_pg", range(DUMP_RANKS)), (str(1 + rank // 8), "tensor_parallel", range(first, first + 8))]
    entries: list[dict[str, object]] = []
    calls = [0, 0]
    for record in range(DUMP_ENTRIES - (rank == ABSENT_RANK)):
        group, finished = int(record % 4 != 3), record < DUMP_ENTRIES - 1
        calls[group] += 1
        created = 1758610505592849034 + 1000 * record
        entries.append({
            "frames": [], "record_id": record, "pg_id": group, "process_group": groups[group][:2], "thread_name": "python", "thread_id": "1",
            "collective_seq_id": calls[group], "p2p_seq_id": 0, "op_id": calls[group], "profiling_name": "nccl:all_reduce",
            "time_created_ns": created, "input_sizes": [[4096, 5120]], "input_dtypes": ["BFloat16"],
            "output_sizes": [[4096, 5120]], "output_dtypes": ["BFloat16"], "state": "completed" if finished else "scheduled",
            "time_discovered_started_ns": None, "time_discovered_completed_ns": created + 500 if finished else None,
            "retired": finished, "timeout_ms": 600000, "is_p2p": False,
        })
    config = {name: {"name": name, "desc": description, "ranks": str(list(ranks))} for name, description, ranks in groups}
    path.write_bytes(pickle.dumps({"version": "2.9", "pg_config": config, "pg_status": {}, "entries": entries}, protocol=2))


def run(*command: str | Path, exit_code: int = 0, one_core: bool = False) -> tuple[float, float]:
    """Returns seconds, and the most memory in MB."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    start = time.perf_counter()
    process = subprocess.Popen([*pinned, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        sys.exit(f"{command} exited with {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def measure(bench: Bench) -> None:
    analyze = (bench.gocomm[0], "analyze")
    large, traces, dumps = bench.directory / "large.json", bench.directory / "traces", bench.directory / "dumps"
    table("Files", "gocomm", "Beside it", "Target")

    write_trace(large, 0, 10**9)
    times, peaks = zip(*(run(*analyze, large, one_core=True) for _ in range(ROUNDS)))
    seconds, megabytes = statistics.median(times), max(peaks)
    row("A trace of 1 GB, on one core", f"{1000 / seconds:.0f} MB/s", "", bench.verdict(1000 / seconds >= 150, "150 MB/s"))
    row("Its peak memory", f"{megabytes:.0f} MB", "", bench.verdict(megabytes < 200, "200 MB"))
    large.unlink()

    traces.mkdir()
    for rank in range(8):
        write_trace(traces / f"rank{rank}.json", rank, 50 * 10**6)
    load = (sys.executable, "-c", "import json, sys\nfor name in sys.argv[1:]: json.load(open(name))", *traces.iterdir())
    paired = bench.paired(lambda: run(*analyze, traces)[0], lambda: run(*load)[0], ROUNDS)
    row("8 traces of 50 MB", f"{paired.ours:.2f} s", f"json.load: {paired.theirs:.2f} s", f"{paired.ratio}, {bench.at_most(paired.ratio, 0.33)}")

    dumps.mkdir()
    for rank in range(DUMP_RANKS):
        write_dump(dumps / f"trace_{rank}", rank)

    def ours() -> float:
        return run(*analyze, dumps, exit_code=HANG_EXIT)[0]

    label = f"{DUMP_RANKS} dumps of {DUMP_ENTRIES:,} entries"
    if not bench.torch_python:
        row(label, f"{ours():.2f} s", "torchfrtrace needs --torch-python", "")
        return
    torchfrtrace = Path(bench.torch_python).with_name("torchfrtrace")
    paired = bench.paired(ours, lambda: run(torchfrtrace, dumps, "--prefix", "trace_")[0], ROUNDS)
    row(label, f"{paired.ours:.2f} s", f"torchfrtrace: {paired.theirs:.1f} s", f"{paired.ratio}, {bench.at_most(paired.ratio, 0.1)}")
