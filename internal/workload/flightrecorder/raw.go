package flightrecorder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
)

// rawDump is a dump as PyTorch writes it, in either format.
type rawDump struct {
	Version string               `json:"version"`
	Entries []rawEntry           `json:"entries"`
	Groups  map[string]rawGroup  `json:"pg_config"`
	Status  map[string]rawStatus `json:"pg_status"`
}

type rawGroup struct {
	Description string `json:"desc"`
	Ranks       string `json:"ranks"`
}

type rawStatus struct {
	LastCompleted json.Number `json:"last_completed_collective"`
}

type rawEntry struct {
	RecordID int64 `json:"record_id"`
	// GroupID is local to the rank. Group is the name and the description.
	GroupID int64    `json:"pg_id"`
	Group   []string `json:"process_group"`
	// Format 1 has OnlySeq, for collectives and transfers alike.
	OnlySeq       int64     `json:"seq_id"`
	CollectiveSeq int64     `json:"collective_seq_id"`
	TransferSeq   int64     `json:"p2p_seq_id"`
	IsTransfer    bool      `json:"is_p2p"`
	Name          string    `json:"profiling_name"`
	InShapes      [][]int64 `json:"input_sizes"`
	OutShapes     [][]int64 `json:"output_sizes"`
	InTypes       []string  `json:"input_dtypes"`
	OutTypes      []string  `json:"output_dtypes"`
	State         string    `json:"state"`
	Retired       bool      `json:"retired"`
	// source is only in a pickle.
	source frame
}

// A frame is a line of a stack trace.
type frame struct{ file, line, function string }

func (f frame) isPython() bool {
	return strings.HasSuffix(f.file, ".py") || strings.HasPrefix(f.file, "<") && !strings.HasPrefix(f.file, "<frozen")
}

func (f frame) isIn(part string) bool { return strings.Contains(f.file, part) }

// A converter turns a dump's raw entries into Entries. It works out each name once.
type converter struct {
	*rawDump
	groups   map[string]*c10d.Group
	routines map[string]string
	types    map[string]c10d.Type
	sources  map[frame]string
}

func (raw *rawDump) dump() (*Dump, error) {
	if raw.Version == "" && raw.Entries == nil && raw.Groups == nil {
		return nil, errors.New(`this is not a flight-recorder dump: it has neither "entries" nor "version"`)
	}
	c := converter{raw, map[string]*c10d.Group{}, map[string]string{}, map[string]c10d.Type{}, map[frame]string{}}
	d := &Dump{Recorded: len(raw.Entries) > 0 || len(raw.Status) > 0, Entries: make([]Entry, 0, len(raw.Entries))}
	d.Whole = len(raw.Entries) == 0 && len(raw.Status) == 0 || len(raw.Entries) > 0 && raw.Entries[len(raw.Entries)-1].RecordID < int64(len(raw.Entries))
	for name, config := range raw.Groups {
		group := c10d.NewGroup(name, config.Description, c10d.List[int](config.Ranks))
		c.groups[name] = group
		if group.Ranks != nil {
			d.WorldSize = max(d.WorldSize, slices.Max(group.Ranks)+1)
		}
	}
	d.LastFinished = c.lastFinished()
	if i := slices.IndexFunc(raw.Entries, func(e rawEntry) bool { return e.Name == "" }); i >= 0 {
		return nil, fmt.Errorf(`this is not a valid flight-recorder dump: entry %d has no "profiling_name"`, i)
	}
	batching := map[int64]bool{}
	for rest := raw.Entries; len(rest) > 0; {
		n := c.batchLength(rest)
		batching[rest[0].GroupID] = batching[rest[0].GroupID] || n > 1 && c.isTransfer(&rest[0])
		rest = rest[n:]
	}
	for rest := raw.Entries; len(rest) > 0; {
		n := c.batchLength(rest)
		entry := c.entry(rest[:n], batching[rest[0].GroupID])
		d.Entries, rest = append(d.Entries, entry), rest[n:]
		d.WorldSize = max(d.WorldSize, entry.worldSize())
	}
	return d, nil
}

// lastFinished ties pg_status, which goes by local IDs, to the groups' names. Both count up as groups are made.
func (c *converter) lastFinished() map[string]int64 {
	numerically := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	names, ids := slices.SortedFunc(maps.Keys(c.Groups), numerically), slices.SortedFunc(maps.Keys(c.Status), numerically)
	if len(names) != len(ids) || slices.ContainsFunc(names, func(name string) bool { return len(c10d.List[int](name)) != 1 }) {
		return nil
	}
	last := map[string]int64{}
	for i, name := range names {
		last[c.groups[name].Key()], _ = c.Status[ids[i]].LastCompleted.Int64()
	}
	return last
}

// worldSize is needed for gloo, which records no members.
func (e *Entry) worldSize() int {
	if e.Group.Description != c10d.DefaultGroup || e.Routine != c10d.AllGather || e.In <= 0 || e.Out%e.In != 0 || e.Out/e.In > c10d.MaxRanks {
		return 0
	}
	return int(e.Out / e.In)
}

func (c *converter) isTransfer(e *rawEntry) bool {
	return e.IsTransfer || c10d.PointToPoint(c.routine(e.Name))
}

// batchLength returns how many entries at the start make one call. The calls of a batch share a
// sequence number, and are followed by nccl:coalesced, which alone has their state.
func (c *converter) batchLength(entries []rawEntry) (n int) {
	first := &entries[0]
	for n = 1; n < len(entries) && c.routine(entries[n-1].Name) != c10d.Coalesced; n++ {
		e := &entries[n]
		sameNumbers := e.CollectiveSeq == first.CollectiveSeq && e.TransferSeq == first.TransferSeq && e.OnlySeq == first.OnlySeq
		if e.GroupID != first.GroupID || !sameNumbers || !slices.Equal(e.Group, first.Group) || entries[n-1].Retired {
			break
		}
	}
	return n
}

func (c *converter) entry(batch []rawEntry, groupBatches bool) Entry {
	first, last := &batch[0], &batch[len(batch)-1]
	e := Entry{
		Group: c.group(first), Seq: max(first.CollectiveSeq, first.OnlySeq), State: last.state(),
		Gloo: strings.HasPrefix(first.Name, "gloo:"), Source: c.source(first.source),
	}
	e.Args = c.args(first, e.Group)
	// Some releases count a batch of transfers as a collective. Format 1 cannot tell groups apart.
	e.SharesSeq = groupBatches && c.before(2, 5) || first.Group == nil && first.GroupID != 0
	closed := c.routine(last.Name) == c10d.Coalesced
	if len(batch) > 1 {
		for i := range batch {
			if c.routine(batch[i].Name) != c10d.Coalesced {
				e.Batch = append(e.Batch, c.args(&batch[i], e.Group))
			}
		}
	}
	if len(batch) > 1 || closed {
		e.Args = Args{Routine: c10d.Coalesced, In: c10d.Unknown, Out: c10d.Unknown, Peer: c10d.Unknown}
		if c.isTransfer(first) {
			e.Routine = c10d.SendRecv
		}
	}
	// A dump of only the unfinished entries keeps the calls of a finished batch, but not its nccl:coalesced.
	if !closed && (len(batch) > 1 || groupBatches && c.isTransfer(first)) && c.completed(first) {
		e.State = Finished
	}
	return e
}

func (c *converter) before(major, minor int) bool {
	version := c10d.List[int](strings.Replace(c.Version, ".", ",", 1))
	return slices.Compare(version, []int{major, minor}) < 0
}

func (c *converter) completed(e *rawEntry) bool {
	last, err := c.Status[strconv.FormatInt(e.GroupID, 10)].LastCompleted.Int64()
	if c.isTransfer(e) {
		return err == nil && last >= e.TransferSeq
	}
	return err == nil && last >= e.CollectiveSeq
}

// state goes by retired except for NCCL: gloo's calls stay scheduled, and NCCL's may be retired when they time out.
func (e *rawEntry) state() State {
	switch {
	case e.State == "completed", e.Retired && !strings.HasPrefix(e.Name, "nccl:"):
		return Finished
	case e.State == "started":
		return Started
	default:
		return Enqueued
	}
}

func (c *converter) group(e *rawEntry) *c10d.Group {
	name, description := strconv.FormatInt(e.GroupID, 10), ""
	switch {
	case len(e.Group) >= 2:
		name, description = e.Group[0], e.Group[1]
	case e.GroupID == 0:
		description = c10d.DefaultGroup
	}
	if c.groups[name] == nil {
		c.groups[name] = c10d.NewGroup(name, description, nil)
	}
	return c.groups[name]
}

func (c *converter) routine(name string) string {
	if c.routines[name] == "" {
		c.routines[name] = c10d.Routine(name)
	}
	return c.routines[name]
}

func (c *converter) args(e *rawEntry, group *c10d.Group) Args {
	a := Args{Routine: c.routine(e.Name), In: elements(e.InShapes), Out: elements(e.OutShapes), Peer: c10d.Unknown}
	if c10d.PointToPoint(a.Routine) {
		a.Peer = group.Global(c10d.Peer(e.Name))
	}
	name := cmp.Or(firstOf(e.InTypes), firstOf(e.OutTypes))
	if _, known := c.types[name]; !known {
		c.types[name] = c10d.TypeNamed(name)
	}
	a.Type = c.types[name]
	return a
}

func firstOf(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

func elements(shapes [][]int64) (sum int64) {
	for _, shape := range shapes {
		n := c10d.Elements(shape)
		if n < 0 || sum > c10d.MaxElements {
			return c10d.Unknown
		}
		sum += n
	}
	if len(shapes) == 0 {
		return c10d.Unknown
	}
	return sum
}

func (c *converter) source(f frame) string {
	const longest = 300
	if f.file != "" && c.sources[f] == "" {
		c.sources[f] = words.Printable(fmt.Sprintf("%s:%s in %s", f.file, f.line, f.function), longest)
	}
	return c.sources[f]
}
