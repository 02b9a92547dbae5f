"""The default check on sound netlab hosts, beside an earlier build's."""

import os
import subprocess
import sys
import time
from functools import partial

from speed.harness import ENVIRONMENT, ROOT, Bench, row, table

HOSTS, RATE = 8, "200mbit"
MAX_ROUNDS = 20


def netlab(*arguments: str) -> subprocess.CompletedProcess[str]:
    environment = ENVIRONMENT | {"NETLAB": f"benchmark{os.getpid()}"}
    return subprocess.run([ROOT / "scripts/netlab", *arguments], env=environment, capture_output=True, text=True)


def must(*arguments: str) -> None:
    done = netlab(*arguments)
    if done.returncode:
        sys.exit(f"netlab {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")


def compare(bench: Bench) -> None:
    if not bench.before or os.geteuid() != 0:
        print("\nThe check was left out: give --before, and run as root.")
        return
    unhealthy = {bench.gocomm[0]: 0, bench.before: 0}

    def seconds(binary: str) -> float:
        start = time.monotonic()
        unhealthy[binary] += netlab("run", "--", "-np", str(HOSTS), binary, "check").returncode != 0
        return time.monotonic() - start

    try:
        must("up", str(HOSTS))
        for host in range(1, HOSTS + 1):
            must("cap", f"h{host}", RATE)
        paired = bench.paired(partial(seconds, bench.gocomm[0]), partial(seconds, bench.before), MAX_ROUNDS)
    finally:
        netlab("down")
    ours, before = unhealthy.values()
    table(f"`gocomm check` on {HOSTS} sound hosts", "gocomm", "Before", "Ratio", "Target")
    row("Seconds", paired.ours, paired.theirs, str(paired.ratio), bench.at_most(paired.ratio, 1.0))
    row("Runs that did not pass", str(ours), str(before), "", bench.verdict(ours == 0, "none"))
