"""Trains a small Llama for one step on gloo, and prints the collectives of rank 0 as JSON.

usage: llama_step.py CONFIG TOKENS STORE LAYOUTS
LAYOUTS is a JSON list of {"tp", "fsdp", "dp", "microbatches", "checkpointing"}, each for 4 ranks.
"""

import collections
import contextlib
import json
import multiprocessing
import sys

import torch
import torch._dynamo  # a dispatch mode imports it, which each rank would do for itself
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.distributed_c10d import _resolve_process_group
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, PrepareModuleInput, RowwiseParallel, loss_parallel, parallelize_module
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

RANKS = 4
config, tokens = json.load(open(sys.argv[1])), int(sys.argv[2])
hidden, inner, vocabulary = config["hidden_size"], config["intermediate_size"], config["vocab_size"]
head = hidden // config["num_attention_heads"]


def linear(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        keys = head * config["num_key_value_heads"]
        self.q, self.k, self.v, self.o = linear(hidden, hidden), linear(hidden, keys), linear(hidden, keys), linear(hidden, hidden)

    def forward(self, x):
        q, k, v = (f(x).unflatten(1, (-1, head)).transpose(0, 1) for f in (self.q, self.k, self.v))
        return self.o(F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(0, 1).flatten(1))


class MLP(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = linear(hidden, inner), linear(hidden, inner), linear(inner, hidden)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self, checkpointing):
        super().__init__()
        self.norm1, self.attention, self.norm2, self.mlp = nn.RMSNorm(hidden), Attention(), nn.RMSNorm(hidden), MLP()
        self.checkpointing = checkpointing

    def blocks(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))

    def forward(self, x):
        return checkpoint(self.blocks, x, use_reentrant=True) if self.checkpointing else self.blocks(x)


class Llama(nn.Module):
    def __init__(self, checkpointing):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, hidden)
        self.layers = nn.Sequential(*(Layer(checkpointing) for _ in range(config["num_hidden_layers"])))
        self.norm, self.head = nn.RMSNorm(hidden), linear(hidden, vocabulary)

    def forward(self, ids):
        return self.head(self.norm(self.layers(self.embed(ids)))).float()


def split_tensors(model, mesh, shared_input):
    for layer in model.layers:
        plan = {name: ColwiseParallel() for name in ("attention.q", "attention.k", "attention.v", "mlp.gate", "mlp.up")}
        plan |= {name: RowwiseParallel() for name in ("attention.o", "mlp.down")}
        if shared_input:
            plan |= {name: PrepareModuleInput(input_layouts=Replicate(), desired_input_layouts=Replicate()) for name in ("attention", "mlp")}
        parallelize_module(layer, mesh, plan)
    ends = {"embed": RowwiseParallel(input_layouts=Replicate()), "head": ColwiseParallel(output_layouts=Shard(-1), use_local_output=False)}
    parallelize_module(model, mesh, ends)


class Recorder(TorchDispatchMode):
    """Sees every collective, under DTensor and FSDP. One that it does not know is recorded by its name."""

    def __init__(self):
        super().__init__()
        self.calls = collections.Counter()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        name = op._overloadpacket.__name__
        if "c10d" in op.namespace and name not in ("wait_tensor", "_wrap_tensor_autograd"):
            self.calls[self.describe(name, args)] += 1
        return op(*args, **(kwargs or {}))

    @staticmethod
    def describe(name, args):
        if name == "all_reduce":
            routine, whole, group = "allreduce", args[0], _resolve_process_group(args[2]) if isinstance(args[2], str) else args[2]
        elif name == "allreduce_":
            routine, whole, group = "allreduce", args[0][0], dist.ProcessGroup.unbox(args[1])
        elif name == "_allgather_base_":
            routine, whole, group = "allgather", args[0], dist.ProcessGroup.unbox(args[2])
        elif name == "_reduce_scatter_base_":
            routine, whole, group = "reducescatter", args[1], dist.ProcessGroup.unbox(args[2])
        else:
            return name
        return f"{routine} of {whole.nbytes} bytes of {str(whole.dtype).removeprefix('torch.')} on {group.size()} ranks"


def step(layout):
    mesh = init_device_mesh("cpu", (layout["dp"], layout["fsdp"], layout["tp"]), mesh_dim_names=("dp", "fsdp", "tp"))
    model = Llama(layout["checkpointing"]).bfloat16()
    if layout["tp"] > 1:
        split_tensors(model, mesh["tp"], not layout.get("defaults"))
    if layout["fsdp"] > 1:
        for unit in (*model.layers, model):
            reshard = None if layout.get("defaults") else True
            fully_shard(unit, mesh=mesh["dp", "fsdp"] if layout["dp"] > 1 else mesh["fsdp"], reshard_after_forward=reshard)
    batches = (torch.arange(tokens) % vocabulary).chunk(layout["microbatches"])
    with Recorder() as recorder, loss_parallel() if layout["tp"] > 1 else contextlib.nullcontext():
        for ids in batches:
            if layout["dp"] > 1:
                model.set_requires_all_reduce(ids is batches[-1])
            F.cross_entropy(model(ids), ids).backward()
    return recorder.calls


def run(rank):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method="file://" + sys.argv[3], rank=rank, world_size=RANKS)
    calls = [step(layout) for layout in json.loads(sys.argv[4])]
    if rank == 0:
        print(json.dumps(calls), flush=True)
    dist.barrier()


# Forking after the imports pays for them once.
ranks = [multiprocessing.get_context("fork").Process(target=run, args=(rank,)) for rank in range(RANKS)]
for process in ranks:
    process.start()
for process in ranks:
    process.join(120)
    if process.exitcode != 0:
        for other in ranks:
            other.kill()
        sys.exit(1)
