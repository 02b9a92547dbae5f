package torchtrace

import (
	"math"
	"slices"
	"strings"

	"gocomm/internal/workload/c10d"
)

// fields are the members of an event's args.
type fields struct {
	externalID, correlation, stream, seq value
	// These are of record_param_comms, and most are copied to its kernel.
	collective, dtype, in, out, inSplits, outSplits    value
	groupName, groupDescription, groupRanks, groupSize value
	member, peer                                       value
	// These are there with record_shapes.
	shapes, types, scalars value
}

func fieldsOf(args value) (f fields) {
	args.members(func(key []byte, v value) {
		switch string(key) {
		case "External id", "external id":
			f.externalID = v
		case "correlation":
			f.correlation = v
		case "stream":
			f.stream = v
		case "Seq":
			f.seq = v
		case "Collective name":
			f.collective = v
		case "dtype":
			f.dtype = v
		case "In msg nelems":
			f.in = v
		case "Out msg nelems":
			f.out = v
		case "In split size":
			f.inSplits = v
		case "Out split size":
			f.outSplits = v
		case "Process Group Name", "Process Group ID":
			f.groupName = v
		case "Process Group Description":
			f.groupDescription = v
		case "Process Group Ranks":
			f.groupRanks = v
		case "Group size":
			f.groupSize = v
		case "Rank":
			f.member = v
		case "Dst Rank", "Src Rank":
			f.peer = v
		case "Input Dims", "Input dims":
			f.shapes = v
		case "Input type":
			f.types = v
		case "Concrete Inputs":
			f.scalars = v
		}
	})
	return f
}

func (f *fields) event(s Span, d *description) hostEvent {
	return hostEvent{s, d, f.externalID.whole(0), f.seq.whole(0)}
}

// A description is what one event says about a call. Sizes are in elements.
type description struct {
	routine string
	dtype   c10d.Type
	in, out int64
	// Splits are in elements or in rows.
	inSplits, outSplits []int64
	uneven              bool
	group               *c10d.Group
	groupSize           int
	// member is the peer within the group, and peer is its global rank.
	member, peer int
}

func newDescription(name string) *description {
	return &description{routine: c10d.Routine(name), in: c10d.Unknown, out: c10d.Unknown, member: c10d.Peer(name), peer: c10d.Unknown}
}

// A describer gives equal events one description, since a job repeats a few calls many times.
type describer struct {
	seen map[string]*description
	key  []byte
}

func (d *describer) shared(describe func() *description, parts ...value) *description {
	d.key = d.key[:0]
	for _, part := range parts {
		d.key = append(append(d.key, part...), 0)
	}
	found := d.seen[string(d.key)]
	if found == nil {
		found = describe()
		d.seen[string(d.key)] = found
	}
	return found
}

// fromRecord returns nil for an event without a call's arguments.
func (d *describer) fromRecord(f *fields) *description {
	if name := string(f.collective.bare()); name == "" || name == "wait" || name == "init" {
		return nil
	}
	return d.shared(f.describeRecord, f.collective, f.dtype, f.in, f.out, f.inSplits, f.outSplits,
		f.groupName, f.groupDescription, f.groupRanks, f.groupSize, f.member, f.peer)
}

func (f *fields) describeRecord() *description {
	d := newDescription(f.collective.text())
	d.dtype = c10d.TypeNamed(f.dtype.text())
	d.in, d.out = f.in.whole(c10d.Unknown), f.out.whole(c10d.Unknown)
	d.setSplits(f.inSplits.text(), f.outSplits.text())
	d.groupSize = max(rankOf(f.groupSize), 0)
	d.member, d.peer = rankOf(f.member), rankOf(f.peer)
	if ranks := c10d.List[int](f.groupRanks.text()); len(f.groupName) > 0 || ranks != nil {
		d.group = c10d.NewGroup(f.groupName.text(), f.groupDescription.text(), ranks)
	}
	return d
}

func rankOf(v value) int {
	rank := v.whole(c10d.Unknown)
	if rank < 0 || rank > c10d.MaxRanks {
		return c10d.Unknown
	}
	return int(rank)
}

func (d *description) setSplits(in, out string) {
	d.inSplits, d.outSplits = c10d.List[int64](in), c10d.List[int64](out)
	for _, list := range []string{in, out} {
		// The start of a shortened list still shows whether its shares differ.
		start, _, _ := strings.Cut(list, ", ...")
		d.uneven = d.uneven || differ(c10d.List[int64](start))
	}
}

func differ(splits []int64) bool { return len(splits) > 0 && slices.Min(splits) != slices.Max(splits) }

// fromAnnotation describes nccl:all_reduce or gloo:all_reduce, whose shapes are those of the inputs.
func (d *describer) fromAnnotation(name value, f *fields) *description {
	return d.shared(func() *description {
		described := newDescription(name.text())
		if types := f.types.items(); len(types) > 0 {
			described.dtype = c10d.TypeNamed(types[0].text())
		}
		described.in = elementsOfAll(f.shapes.items())
		return described
	}, name, f.shapes, f.types)
}

// fromOperator describes c10d::allreduce_ or the like, whose shapes are those of its arguments.
func (d *describer) fromOperator(name value, f *fields) *description {
	return d.shared(func() *description {
		described := newDescription(name.text())
		shapes, scalars := f.shapes.items(), f.scalars.items()
		switch described.routine {
		case c10d.AllGather, c10d.ReduceScatter, c10d.AllToAll, c10d.Gather, c10d.Scatter:
			described.out, described.in = elementsOfArgument(item(shapes, 0)), elementsOfArgument(item(shapes, 1))
		default:
			described.in = elementsOfArgument(item(shapes, 0))
		}
		switch {
		case string(name.bare()) == "c10d::alltoall_base_":
			described.setSplits(item(scalars, 4).text(), item(scalars, 3).text())
		case described.routine == c10d.AllToAll:
			described.outSplits, described.inSplits = elementsOfEach(item(shapes, 0)), elementsOfEach(item(shapes, 1))
		case string(name.bare()) == "c10d::send", string(name.bare()) == "c10d::recv_":
			described.member = rankOf(item(scalars, 2))
		}
		return described
	}, name, f.shapes, f.scalars)
}

func item(items []value, i int) value {
	if i >= len(items) {
		return nil
	}
	return items[i]
}

// elementsOfArgument takes a tensor or a list of them. Older traces give an empty shape for a list.
func elementsOfArgument(shape value) int64 {
	items := shape.items()
	if len(items) == 0 || items[0].isArray() {
		return elementsOfAll(items)
	}
	return elementsOfTensor(shape)
}

func elementsOfEach(list value) (elements []int64) {
	for _, shape := range list.items() {
		elements = append(elements, elementsOfTensor(shape))
	}
	return elements
}

func elementsOfAll(shapes []value) (sum int64) {
	if len(shapes) == 0 {
		return c10d.Unknown
	}
	for _, shape := range shapes {
		elements := elementsOfTensor(shape)
		if elements < 0 || sum > c10d.MaxElements {
			return c10d.Unknown
		}
		sum += elements
	}
	return sum
}

func elementsOfTensor(shape value) int64 {
	if !shape.isArray() {
		return c10d.Unknown
	}
	var lengths []int64
	for _, length := range shape.items() {
		lengths = append(lengths, length.whole(c10d.Unknown))
	}
	return c10d.Elements(lengths)
}

// splitBytes scales splits, which may count rows, so that they add up to the buffer.
func splitBytes(splits []int64, bytes int64) []int64 {
	var sum float64
	for _, split := range splits {
		if split < 0 {
			return nil
		}
		sum += float64(split)
	}
	if len(splits) == 0 || bytes < 0 {
		return nil
	}
	scaled := make([]int64, len(splits))
	for i, split := range splits {
		scaled[i] = int64(math.Round(float64(split) * (float64(bytes) / max(sum, 1))))
	}
	return scaled
}
