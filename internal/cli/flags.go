package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/bench"
	"gocomm/internal/job"
)

// The headings of --help. The numbers order them, and are not shown.
const (
	what      = "1. What to measure"
	sizes     = "2. Sizes (K, M, G and T are powers of 1024)"
	grouping  = "3. Groups, which all run at once"
	timing    = "4. Timing"
	running   = "5. Running"
	hardware  = "6. Ideal bandwidth (read from the hardware, unless given)"
	reporting = "7. Results"
)

// formatNames are those that every command has.
var formatNames = []string{"table", "csv", "json"}

const ncclTestsFormat = "nccl-tests"

// flag takes its value as text, so that values.go can say what is wrong with it.
func flag(category, name, value, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Category: category, Name: name, Aliases: aliases, Value: value, DefaultText: value, Usage: usage}
}

// listFlag adds up when it is repeated.
func listFlag(name, value, usage string, aliases ...string) cli.Flag {
	return &cli.StringSliceFlag{Category: what, Name: name, Aliases: aliases, Value: cli.NewStringSlice(value), DefaultText: value, Usage: usage}
}

func benchmarkFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		listFlag("routine", "allreduce",
			"NAMES: all, or a comma list of allreduce, allgather, reducescatter, broadcast, reduce, alltoall, gather, scatter, sendrecv; "+
				"with --shape, of split-first, split-last, allgather-first, allgather-last, reducescatter-first, reducescatter-last"),
		listFlag("dtype", "float32",
			"TYPES: all, or a comma list of int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16, float8e4m3, float8e5m2",
			"d", "datatype"),
		listFlag("op", "sum", "OPS: all, or a comma list of sum, prod, min, max, avg", "o"),
		rootFlag(),
		flag(what, "placement", "in", "in|out|both: in place or out of place; alltoall and sendrecv are always out"),
		flag(what, "patternfile", "", "FILE: replay the rows of a pattern CSV in place of a sweep; only rank 0 reads it"),
		flag(what, "shape", "", "LENGTHS: measure operations on a tensor in place of a sweep; one rank's input, such as 2048,2,4096"),
		listFlag("algo", "", "NAMES: all, or a comma list of NCCL's "+strings.Join(bench.Algos, ", ")+"; each is measured"),
		listFlag("proto", "", "NAMES: all, or a comma list of NCCL's "+strings.Join(bench.Protos, ", ")+"; each is measured"),

		flag(sizes, "minbytes", "32M", "SIZE: the first size", "b"),
		flag(sizes, "maxbytes", "32M", "SIZE: the last size", "e"),
		flag(sizes, "stepbytes", "1M", "SIZE: added for the next size", "i"),
		flag(sizes, "stepfactor", "", "FACTOR: multiplies for the next size, in place of -i", "f"),

		flag(timing, "warmup", "5", "N: untimed calls before each size", "w", "warmup_iters"),
		flag(timing, "iters", "", "N: time exactly N calls and report their mean, not the median of several batches", "n"),
		flag(timing, "blocking", "0", "0|1: wait for each GPU call before making the next", "z"),
		flag(timing, "cudagraph", "0", "N: capture each batch in a CUDA graph and launch it N times", "G"),
	}, localFlags(running), runFlags(), groupFlags(), linkFlags(hardware), barFlags(), outputFlags(reporting, ncclTestsFormat))
}

func rootFlag() cli.Flag {
	return flag(what, "root", "0", "RANK: the root of broadcast, reduce, gather and scatter", "r")
}

// runFlags are shared by the commands that time and check calls.
func runFlags() []cli.Flag {
	return append(jobFlags(running),
		flag(timing, "timer", "auto", "auto|event|host: auto is CUDA events on GPUs, else the host clock"),
		flag(running, "check", "1", "0|1: verify each size's data, outside the timed region", "c"))
}

// jobFlags are shared by the commands that open a backend.
func jobFlags(category string) []cli.Flag {
	return []cli.Flag{
		flag(category, "backend", "auto", "auto|nccl|mpi: auto is NCCL on GPUs, and MPI on host memory if there are none"),
		flag(category, "host-tuning", "on", "on|off: on host memory, use huge pages and keep freed memory"),
		flag(category, "timeout", "120", "SECONDS: abort when no call completes for so long; 0 turns both timeouts off", "T"),
		flag(category, "startup-timeout", strconv.Itoa(int(job.DefaultStartupTimeout.Seconds())),
			"SECONDS: the same for start-up and first connections"),
	}
}

func groupFlags() []cli.Flag {
	return []cli.Flag{
		flag(grouping, "group-size", "", "K: groups of K consecutive ranks"),
		flag(grouping, "group-stride", "", "S: groups of every S-th rank; with --group-size, K ranks that lie S apart"),
		flag(grouping, "groups", "", "node|rail: one group for each host, or one for each local rank across the hosts"),
	}
}

func linkFlags(category string) []cli.Flag {
	return []cli.Flag{
		flag(category, "intra-bw", "", "GB/S: one GPU's bandwidth to the others of its node, one way"),
		flag(category, "inter-bw", "", "GB/S: one node's network bandwidth, all NICs together, one way"),
	}
}

// answerFlags are the outputFlags of a command that measures nothing.
func answerFlags(category string) []cli.Flag {
	return append(outputFlags(category), forceFlag(category))
}

func forceFlag(category string) cli.Flag {
	return &cli.BoolFlag{Category: category, Name: "force", Usage: "save even over a file that holds a measurement"}
}

func outputFlags(category string, moreFormats ...string) []cli.Flag {
	return []cli.Flag{
		flag(category, "format", "table", strings.Join(slices.Concat(formatNames, moreFormats), "|")+": what stdout carries"),
		&cli.StringSliceFlag{
			Category: category, Name: "output", KeepSpace: true, Usage: "FILE: also save as .json, .csv, .txt or .html; may be repeated",
		},
	}
}
