package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// profileMaxBytes lies well up the plateau of any fabric, and spares a shared host's memory.
const profileMaxBytes = 8 << 30

// shapeBudget is the default for each curve of --group-shapes, whose number depends on the job.
const shapeBudget = 5 * time.Second

// layoutRoutines are those that a training step's layouts use.
var layoutRoutines = []routine.Routine{routine.AllGather, routine.AllReduce, routine.ReduceScatter, routine.AllToAll, routine.SendRecv}

var profileCommand = command{
	name:    "profile",
	summary: "measure a cost model, for predict and plan",
	examples: []string{
		"mpirun -np 16 gocomm profile --output model.json",
		"mpirun -np 64 gocomm profile --group-shapes all --output model.json",
		"mpirun -np 8 gocomm profile --routine allgather --members 0,2,5 -e 1G",
	},
	launched: true,
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			listFlag("routine", "allgather,allreduce,broadcast", "NAMES: all, or a comma list of the benchmark's routines"),
			flag(what, "dtype", "bfloat16", "TYPE: one of the benchmark's types", "d", "datatype"),
			flag(what, "op", "sum", "OP: sum, prod, min, max or avg", "o"),
			rootFlag(),
			flag(what, "placement", "in", "in|out: in place or out of place; alltoall and sendrecv are always out"),
			flag(sizes, "minbytes", "4", "SIZE: the first size", "b"),
			flag(sizes, "maxbytes", "", "SIZE: the last size, however long it takes; by default what memory and --budget allow, up to 8G", "e"),
			flag(timing, "budget", "20", "SECONDS: about how long all the curves together may take"),
			flag(grouping, "members", "", "RANKS: one group of these, such as 0,2,5 or 4-7; the other ranks wait"),
			flag(grouping, "group-shapes", "", "SHAPES: all that divide the job, or a list of RANKS:NODES such as 8:1,16:2, one after another. "+
				"The defaults become the five routines of training, and 5 s for each curve"),
		}, runFlags(), groupFlags(), linkFlags(hardware), outputFlags(reporting))
	},
	read: func(v *values) task {
		options, profile := readProfile(v)
		return benchTask(&options, profile, v.recording("profile", v.destination()))
	},
}

func readProfile(v *values) (bench.Options, bench.Profile) {
	options := readRun(v)
	options.Warmup = 1
	p := bench.Profile{
		Routines: list(v, "routine", routine.All(), routine.Parse), Type: read(v, "dtype", dtype.Parse), Op: read(v, "op", parseOp),
		Placement: v.choice("placement", results.InPlace, results.OutOfPlace), Budget: v.seconds("budget"),
		MinBytes: max(v.size("minbytes"), 1), OpenEnded: !v.IsSet("maxbytes"),
	}
	p.MaxBytes = max(profileMaxBytes, p.MinBytes)
	if !p.OpenEnded {
		p.MaxBytes = v.size("maxbytes")
	}
	if p.MaxBytes < p.MinBytes {
		v.refuse("the first size, %d bytes, is above the last, %d", p.MinBytes, p.MaxBytes)
	}
	if v.IsSet("members") {
		options.Groups.Members = read(v, "members", parseRanks)
	}
	v.excludes("members", "groups", "group-size", "group-stride")
	if v.IsSet("group-shapes") {
		readGroupShapes(v, &p)
	}
	return options, p
}

func readGroupShapes(v *values, p *bench.Profile) {
	v.excludes("group-shapes", "members", "groups", "group-size", "group-stride")
	p.AllShapes = strings.EqualFold(strings.TrimSpace(v.String("group-shapes")), "all")
	if !p.AllShapes {
		p.Shapes = read(v, "group-shapes", parseGroupShapes)
	}
	if !v.IsSet("routine") {
		p.Routines = layoutRoutines
	}
	if !v.IsSet("budget") {
		p.Budget, p.BudgetPerCurve = shapeBudget, true
	}
}

// parseGroupShapes reads "8:1,16:2". A shape given twice counts once.
func parseGroupShapes(text string) (shapes []groups.Shape, err error) {
	for item := range strings.SplitSeq(text, ",") {
		before, after, _ := strings.Cut(item, ":")
		ranks, ranksErr := strconv.Atoi(strings.TrimSpace(before))
		nodes, nodesErr := strconv.Atoi(strings.TrimSpace(after))
		switch shape := (groups.Shape{Ranks: ranks, Nodes: nodes}); {
		case ranksErr != nil || nodesErr != nil || ranks < 1 || nodes < 1:
			return nil, fmt.Errorf("%q is not a group's ranks and nodes, such as 16:2", item)
		case ranks%nodes != 0:
			return nil, fmt.Errorf("%s do not divide evenly; write RANKS:NODES, such as 16:2", shape)
		case !slices.Contains(shapes, shape):
			shapes = append(shapes, shape)
		}
	}
	return shapes, nil
}

// parseRanks reads "0,2,5" or "4-7", in any order, into ascending ranks.
func parseRanks(text string) (ranks []int, err error) {
	const rankBits = 20
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, rankBits)
		last, lastErr := strconv.ParseUint(to, 10, rankBits)
		if firstErr != nil || lastErr != nil || last < first || len(ranks) > 1<<rankBits {
			return nil, fmt.Errorf("%q is not a rank, or a range such as 4-7", item)
		}
		for rank := first; rank <= last; rank++ {
			ranks = append(ranks, int(rank))
		}
	}
	slices.Sort(ranks)
	for i := 1; i < len(ranks); i++ {
		if ranks[i] == ranks[i-1] {
			return nil, fmt.Errorf("rank %d is there twice", ranks[i])
		}
	}
	return ranks, nil
}
