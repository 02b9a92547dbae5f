"""A job of three ranks on gloo. It writes traces or dumps to a folder for each case, under the one given."""

import datetime
import os
import pathlib
import sys
import time

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile

RANKS, FAULTY = 3, 1
out = pathlib.Path(sys.argv[1])


def path(case, name):
    (out / case).mkdir(exist_ok=True)
    return out / case / name


def trace(case, rank, step_seconds):
    # Steps are long, so that a busy machine does not make a straggler of its own.
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
        dist.barrier()
        for _ in range(2):
            time.sleep(step_seconds)
            dist.all_reduce(torch.ones(1024))
            dist.all_gather_into_tensor(torch.empty(RANKS * 16, dtype=torch.bfloat16), torch.ones(16, dtype=torch.bfloat16))
    profiler.export_chrome_trace(str(path(case, f"rank{rank}.json.gz")))


def dump(case, rank):
    path(case, f"trace_{rank}").write_bytes(torch._C._distributed_c10d._dump_fr_trace())


def run(rank):
    dist.init_process_group("gloo", init_method=f"file://{out}/store", rank=rank, world_size=RANKS, timeout=datetime.timedelta(minutes=2))
    trace("sound", rank, 3)
    dump("sound-dumps", rank)
    trace("late", rank, 3 if rank == FAULTY else 2)

    # The absent rank joins once it has dumped, and the others have.
    if rank != FAULTY:
        pending = dist.all_reduce(torch.ones(4096), async_op=True)
    dump("absent", rank)
    if rank == FAULTY:
        while len(os.listdir(out / "absent")) < RANKS:
            time.sleep(0.05)
        pending = dist.all_reduce(torch.ones(4096), async_op=True)
    pending.wait()

    # Gloo aborts a rank that is sent too much, so the odd one only receives, into too large a tensor.
    dist.broadcast(torch.ones(200 if rank == FAULTY else 100), src=0)
    dump("mismatch", rank)
    dist.barrier()


# Importing PyTorch and its profiler takes seconds, so the ranks share that.
import torch._inductor.config  # noqa: E402

children = []
for number in range(RANKS):
    child = os.fork()
    if child == 0:
        run(number)
        os._exit(0)
    children.append(child)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
