"""The readers of NCCL's and nccl-tests' logs, and the page of a large cluster."""

import subprocess

from speed.harness import ROOT, Bench


def measure(_: Bench) -> None:
    print(flush=True)
    for command in (
        ["go", "test", "-run", "^$", "-bench", "Read", "-count", "3", "./internal/workload/nccllog"],
        ["make", "--silent", "build"],
        ["scripts/report-benchmark", "speed"],
    ):
        subprocess.run(command, cwd=ROOT, check=True)
