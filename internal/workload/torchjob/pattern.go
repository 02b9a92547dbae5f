package torchjob

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
)

// Pattern is a job's distinct calls, in the order of their first appearance.
type Pattern struct {
	calls   []patternCall
	byCall  map[patternCall]map[caller]int64
	skipped map[string]int

	warnings []string
}

// A patternCall is a line of a pattern file. Zero ranks or hosts are unknown.
type patternCall struct {
	routine      string
	dtype        c10d.Type
	bytes        int64
	ranks, hosts int
	// splits is the cell of an uneven all-to-all whose splits are known.
	splits string
}

// A caller counts its sends and its receives apart, since one sendrecv replays one of each.
type caller struct {
	rank     int
	receives bool
}

// Pattern takes the calls from the traces or, without any, from the dumps.
func (j *Job) Pattern() *Pattern {
	p := &Pattern{byCall: map[patternCall]map[caller]int64{}, skipped: map[string]int{}}
	uneven, ownSplits := false, splitsFilter{rank: c10d.Unknown}
	for _, comm := range j.Communicators {
		hosts := j.Hosts(comm)
		for _, c := range comm.Collectives {
			bytes, splits := c.Bytes(comm.Size), splitsOf(c, comm)
			if splits != "" && !ownSplits.keeps(comm) {
				continue
			}
			for _, part := range c {
				p.add(part.Rank, patternCall{part.Routine, part.Type, bytes, comm.Size, hosts, splits})
				uneven = uneven || part.Uneven && splits == ""
			}
		}
	}
	if len(j.Traces) == 0 {
		p.addDumps(j)
		p.warnings = append(p.warnings, "a dump holds only a rank's latest calls, or its unfinished ones, so the numbers of calls are not those of a step")
	}
	if uneven {
		p.warnings = append(p.warnings, "an uneven all-to-all is written as an even one, of the size of its largest rank, where the traces lack "+
			"some rank's splits, or they are too many for a line; give every rank's trace, made with record_shapes=True")
	}
	if ownSplits.leftOut {
		p.warnings = append(p.warnings, fmt.Sprintf("the uneven all-to-alls are those of rank %d's groups; a replay runs them in every group at once", ownSplits.rank))
	}
	for _, why := range []string{noCall, noSize, noRoutine} {
		if p.skipped[why] > 0 {
			p.warnings = append(p.warnings, fmt.Sprintf("left out %s, over all ranks, %s", words.Count(p.skipped[why], "call"), why))
		}
	}
	return p
}

const (
	noCall    = "whose kernels the trace ties to no routine"
	noSize    = "of unknown size; profile with record_shapes=True"
	noRoutine = "that gocomm cannot replay, such as barriers"
)

func (p *Pattern) addDumps(j *Job) {
	// Gloo records no members, so they are the ranks that used a group.
	users := map[string]map[int]bool{}
	keys := map[*c10d.Group]string{}
	for _, d := range j.Dumps {
		for _, e := range d.Entries {
			if _, seen := keys[e.Group]; seen {
				continue
			}
			key := e.Group.Key()
			if users[key] == nil {
				users[key] = map[int]bool{}
			}
			keys[e.Group], users[key][d.Rank] = key, true
		}
	}
	// Each rank gives an uneven all-to-all its own size.
	type collective struct {
		group string
		seq   int64
	}
	largest := map[collective]int64{}
	for _, d := range j.Dumps {
		for _, e := range d.Entries {
			if e.Routine == c10d.AllToAll {
				key := collective{keys[e.Group], e.Seq}
				largest[key] = max(largest[key], e.In, e.Out)
			}
		}
	}
	for _, d := range j.Dumps {
		for _, e := range d.Entries {
			if e.Routine == c10d.AllToAll {
				e.In = largest[collective{keys[e.Group], e.Seq}]
			}
			ranks := len(e.Group.Ranks)
			switch {
			case ranks > 0:
			case e.Group.Description == c10d.DefaultGroup:
				ranks = j.WorldSize
			case len(j.Dumps) == j.WorldSize:
				ranks = len(users[keys[e.Group]])
			}
			p.addEntry(d.Rank, e, ranks)
		}
	}
}

func (p *Pattern) addEntry(rank int, e flightrecorder.Entry, ranks int) {
	for _, args := range e.Calls() {
		call := patternCall{routine: args.Routine, dtype: args.Type, bytes: args.Bytes(), ranks: ranks}
		if c10d.PointToPoint(call.routine) {
			call.ranks = 2
		}
		p.add(rank, call)
	}
}

func (p *Pattern) add(rank int, call patternCall) {
	r, known := c10d.Benchmarked(call.routine)
	switch {
	case call.routine == "":
		p.skipped[noCall]++
	case !known:
		p.skipped[noRoutine]++
	case call.bytes == c10d.Unknown:
		p.skipped[noSize]++
	case call.bytes > 0:
		from := caller{rank, call.routine == c10d.Recv}
		call.routine = r.String()
		_, _, call.bytes = call.sizes()
		if p.byCall[call] == nil {
			p.calls, p.byCall[call] = append(p.calls, call), map[caller]int64{}
		}
		p.byCall[call][from]++
	}
}

// WriteCSV writes the pattern file. If there are no calls, it fails before writing anything.
func (p *Pattern) WriteCSV(w io.Writer) error {
	if len(p.calls) == 0 {
		return errors.New("found no calls of known size; profile steps in which the job communicates, with record_shapes=True")
	}
	records := [][]string{{"routine", "num_samples", "datatype", "nranks", "TOTALBYTES", "calls", "nnodes"}}
	hasSplits := slices.ContainsFunc(p.calls, func(call patternCall) bool { return call.splits != "" })
	if hasSplits {
		records[0] = append(records[0], "splits")
	}
	for _, call := range p.calls {
		var most int64
		for _, calls := range p.byCall[call] {
			most = max(most, calls)
		}
		count, element, bytes := call.sizes()
		if call.splits != "" {
			call.routine, count = routine.AllToAllV.String(), 0
		}
		record := []string{call.routine, cell(count), element.String(), cell(call.ranks), cell(bytes), cell(most), cell(call.hosts)}
		if hasSplits {
			record = append(record, call.splits)
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// sizes gives every rank an equal share of whole elements. The count is 0 if the ranks are needed and unknown.
func (call patternCall) sizes() (count int64, element dtype.Type, bytes int64) {
	element, err := dtype.Parse(call.dtype.Name)
	if err != nil {
		element = dtype.Uint8 // which moves the same bytes
	}
	r, _ := c10d.Benchmarked(call.routine)
	share := r.Blocks(call.ranks) * element.Size()
	if share == 0 {
		return 0, element, call.bytes
	}
	count = (call.bytes + share - 1) / share
	return count, element, count * share
}

func cell[N int | int64](n N) string {
	if n == 0 {
		return "?"
	}
	return strconv.FormatInt(int64(n), 10)
}

// Warnings say what was left out or changed.
func (p *Pattern) Warnings() []string { return p.warnings }
