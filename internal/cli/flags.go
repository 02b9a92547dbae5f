package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/coll/algo"
	"gocomm/internal/job"
)

// The headings of --help. The numbers order them, and are not shown.
const (
	what      = "1. What to measure"
	sizes     = "2. Sizes (K, M, G and T are powers of 1024)"
	grouping  = "3. Groups of ranks (all groups run at the same time)"
	timing    = "4. Timing"
	running   = "5. Running"
	hardware  = "6. Ideal bandwidth (read from the hardware, unless given)"
	reporting = "7. Results"
	launching = "8. Starting the ranks"
)

// formatNames are the values of --format that every command takes.
var formatNames = []string{"table", "csv", "json"}

const ncclTestsFormat = "nccl-tests"

// flag takes its value as text, so that values.go can say what is wrong with it.
func flag(category, name, value, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Category: category, Name: name, Aliases: aliases, Value: value, DefaultText: value, Usage: usage}
}

// listFlag may be repeated, and collects all its values.
func listFlag(name, value, usage string, aliases ...string) cli.Flag {
	return &cli.StringSliceFlag{Category: what, Name: name, Aliases: aliases, Value: cli.NewStringSlice(value), DefaultText: value, Usage: usage}
}

func benchmarkFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		listFlag("routine", "allreduce",
			"NAMES: the collectives, separated by commas: all, allreduce, allgather, reducescatter, broadcast, reduce, alltoall, gather, scatter, sendrecv, and alltoallv, which all leaves out. "+
				"With --shape: split-first, split-last, allgather-first, allgather-last, reducescatter-first, reducescatter-last"),
		listFlag("dtype", "float32",
			"TYPES: the element types, separated by commas: all, int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16, float8e4m3, float8e5m2",
			"d", "datatype"),
		listFlag("op", "sum", "OPS: the reductions, separated by commas: all, sum, prod, min, max, avg", "o"),
		rootFlag(),
		flag(what, "placement", "in", "in|out|both: in place or out of place; alltoall, alltoallv and sendrecv always run out of place"),
		flag(what, "patternfile", "", "FILE: replay the calls in a pattern CSV instead of sweeping sizes. Only rank 0 reads the file"),
		flag(what, "matrix", "", "FILE: measure one alltoallv instead of sweeping sizes. Give a square CSV of the bytes from each rank (row) to each (column)"),
		flag(what, "skew", "1", "FRACTION: how unevenly a sweep's alltoallv divides a rank's bytes, from 0 (equal shares) to 1 (in proportion to the distance between ranks)"),
		flag(what, "shape", "", "LENGTHS: measure tensor operations instead of sweeping sizes. Give the shape of one rank's input, such as 2048,2,4096"),
		listFlag("algo", "", "NAMES: measure with each of these NCCL algorithms, separated by commas: all, default, "+strings.Join(algo.Algorithms, ", ")),
		listFlag("proto", "", "NAMES: measure with each of these NCCL protocols, separated by commas: all, default, "+strings.Join(algo.Protocols, ", ")),

		flag(sizes, "minbytes", "32M", "SIZE: the smallest message size", "b"),
		flag(sizes, "maxbytes", "32M", "SIZE: the largest message size", "e"),
		flag(sizes, "stepbytes", "1M", "SIZE: add this to get the next size", "i"),
		flag(sizes, "stepfactor", "", "FACTOR: multiply by this to get the next size, instead of adding --stepbytes", "f"),

		flag(timing, "warmup", "5", "N: the number of untimed calls before each size. By default, long calls on one host's memory get fewer", "w", "warmup_iters"),
		flag(timing, "iters", "", "N: time exactly N calls and report their mean. By default gocomm times several batches and reports the median", "n"),
		flag(timing, "blocking", "0", "0|1: 1 waits for each GPU call to finish before making the next", "z"),
		flag(timing, "cudagraph", "0", "N: capture each batch in a CUDA graph and launch it N times", "G"),
	}, []cli.Flag{threadsFlag()}, runFlags(), groupFlags(), linkFlags(hardware), thresholdFlags(), outputFlags(reporting, ncclTestsFormat))
}

func rootFlag() cli.Flag {
	return flag(what, "root", "0", "RANK: the root of broadcast, reduce, gather and scatter, counted within its group", "r")
}

// runFlags are shared by the commands that time and check calls.
func runFlags() []cli.Flag {
	return append(jobFlags(running),
		flag(timing, "timer", "auto", "auto|event|host: the clock. auto uses CUDA events on GPUs, and the host clock on host memory"),
		flag(running, "check", "1", "0|1: 1 verifies the data at each size. The verification is not timed", "c"))
}

// jobFlags are shared by the commands that open a backend.
func jobFlags(category string) []cli.Flag {
	return []cli.Flag{
		flag(category, "backend", "auto", "auto|nccl|mpi: nccl measures GPU memory, and mpi host memory. auto picks nccl if there are GPUs"),
		flag(category, "host-tuning", "on", "on|off: with the mpi backend, put buffers on huge pages and keep MPI's scratch memory between calls"),
		flag(category, "timeout", "120", "SECONDS: abort if no call completes in this time. 0 turns off this and the default --startup-timeout", "T"),
		flag(category, "startup-timeout", strconv.Itoa(int(job.DefaultStartupTimeout.Seconds())),
			"SECONDS: abort if start-up, or the first connections between ranks, take longer than this"),
	}
}

func groupFlags() []cli.Flag {
	return []cli.Flag{
		flag(grouping, "group-size", "", "K: groups of K consecutive ranks"),
		flag(grouping, "group-stride", "", "S: groups of every S-th rank. With --group-size, groups of K ranks that are S apart"),
		flag(grouping, "groups", "", "node|rail: node makes a group of each host. rail groups the ranks that have the same local rank"),
	}
}

func linkFlags(category string) []cli.Flag {
	return []cli.Flag{
		flag(category, "intra-bw", "", "GB/S: the one-way bandwidth from one GPU to the other GPUs of its node"),
		flag(category, "inter-bw", "", "GB/S: the one-way network bandwidth of one node, summed over its NICs"),
	}
}

// answerFlags are the outputFlags of a command that measures nothing.
func answerFlags(category string) []cli.Flag {
	return append(outputFlags(category), forceFlag(category))
}

func forceFlag(category string) cli.Flag {
	return &cli.BoolFlag{Category: category, Name: "force", Usage: "overwrite an output file even if it holds a measurement"}
}

func outputFlags(category string, moreFormats ...string) []cli.Flag {
	return []cli.Flag{
		formatFlag(category, moreFormats...),
		outputFlag(category, "FILE: also save the results to a .json, .csv, .txt or .html file. May be repeated"),
	}
}

func formatFlag(category string, moreFormats ...string) cli.Flag {
	return flag(category, "format", "table", strings.Join(slices.Concat(formatNames, moreFormats), "|")+": the format of stdout")
}

func outputFlag(category, usage string) cli.Flag {
	return &cli.StringSliceFlag{Category: category, Name: "output", KeepSpace: true, Usage: usage}
}
