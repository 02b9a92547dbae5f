"""How quickly ranks start and meet without MPI. The GPUs are simulated, so this times only gocomm and its launcher."""

import re
import subprocess
import time

from speed.harness import ENVIRONMENT, QUICK_START, ROOT, Bench, row, table

RANKS = 8


def build_simulation(bench: Bench) -> None:
    sources = ROOT / "internal/e2e/testdata/sim"
    cuda, nccl = bench.directory / "libcuda.so.1", bench.directory / "libnccl.so.2"
    compiler = ["cc", "-O1", "-fwrapv", "-shared", "-fPIC", "-pthread", "-o"]
    subprocess.run([*compiler, cuda, *sources.glob("cuda_*.c"), "-Wl,-soname,libcuda.so.1"], check=True)
    subprocess.run([*compiler, nccl, *sources.glob("nccl_*.c"), "-DSIM_NCCL_VERSION=22809", cuda, "-lm"], check=True)


def first_row_ms(command: list[str], environment: dict[str, str]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as job:
        assert job.stdout
        arrivals = [time.perf_counter() for line in job.stdout if line.startswith("allreduce")]
    if job.returncode or not arrivals:
        raise RuntimeError(f"{' '.join(command)} exited with {job.returncode}")
    return 1000 * (arrivals[0] - start)


def measure(bench: Bench) -> None:
    build_simulation(bench)
    environment = ENVIRONMENT | QUICK_START | {"LD_LIBRARY_PATH": str(bench.directory)}
    sweep = [bench.gocomm[0], "--backend", "nccl", "-b", "8", "-e", "8", "-n", "1"]
    launcher = ["mpirun", "--oversubscribe", "-np", str(RANKS)]
    paired = bench.paired(lambda: first_row_ms([*sweep, "-g", str(RANKS)], environment), lambda: first_row_ms([*launcher, *sweep], environment), 10)
    table("Launching", "Measured", "Target")
    row(f"The first row of `-g {RANKS}` ÷ mpirun's", f"{paired.ours:.0f} ms ÷ {paired.theirs:.0f} ms: {paired.ratio}", bench.at_most(paired.ratio, 1.0))

    command = ["go", "test", "./internal/job/bootstrap/tcpgroup", "-run", "^$", "-bench", "Join", "-benchtime", "3x"]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    joins = {int(ranks): (float(ns) / 1e9, float(links)) for ranks, ns, links in re.findall(r"/(\d+)ranks\S*\s+\d+\s+(\d+) ns/op\s+([\d.]+)", output)}
    (_, few), (seconds, many) = joins[128], joins[1024]
    row("1,024 ranks on 128 pretended hosts join, in one process", f"{seconds:.2f} s", bench.verdict(seconds < 2, "< 2 s"))
    row("Rank 0's connections with 128 ranks; with 1,024", f"{few:.0f}; {many:.0f}", bench.verdict(many < 128 + RANKS, "< 128 hosts + 8 local ranks"))
