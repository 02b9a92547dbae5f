package torchtrace

import (
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
)

// Part is one rank's part in a collective.
type Part struct {
	Rank int
	*Call
}

// Collective is the same call on several ranks, in ascending order. It has a single part if the other
// ranks' are missing or could not be matched.
type Collective []Part

// Communicator holds the calls of one process group, or the transfers from one rank to another.
type Communicator struct {
	// Group is nil and Size is 0 where they are not known. The size of a transfer is 2.
	Group *c10d.Group
	Size  int
	// Ranks are those whose calls it holds.
	Ranks []int
	// Collectives are in each rank's order.
	Collectives []Collective
}

// A communicatorKey is equal on all the ranks of a communicator.
type communicatorKey struct {
	group string
	// stream stands in for an unknown group: each has a stream of its own, which are numbered as they are first used.
	stream int
	onHost bool
	// from and to are a transfer's ranks. Both are one rank's for calls that cannot be matched.
	from, to int
}

// A sequence is one rank's calls on a communicator.
type sequence struct {
	trace *Trace
	calls []*Call
}

// Match puts every call of the traces, which are in the order of their ranks, into one collective. It
// goes by the order of the calls, since the clocks of different hosts do not agree.
func Match(traces []*Trace, worldSize int) (all []*Communicator, warnings []string) {
	var keys []communicatorKey
	sequences := map[communicatorKey][]*sequence{}
	for _, t := range traces {
		namer := keyNamer{rank: t.Rank, streams: map[int32]int{}, keys: map[keyedCall]communicatorKey{}}
		for i := range t.Calls {
			key := namer.keyOf(&t.Calls[i])
			members := sequences[key]
			if members == nil {
				keys = append(keys, key)
			}
			if members == nil || members[len(members)-1].trace != t {
				members = append(members, &sequence{trace: t})
				sequences[key] = members
			}
			last := members[len(members)-1]
			last.calls = append(last.calls, &t.Calls[i])
		}
	}
	problems := map[string]bool{}
	for _, key := range keys {
		matched, problem := matchCommunicator(key, sequences[key], worldSize)
		all = append(all, matched...)
		if problem != "" && len(problems) < maxWarnings {
			problems[problem] = true
		}
	}
	return all, slices.Sorted(maps.Keys(problems))
}

const maxWarnings = 5

type keyedCall struct {
	args   *Args
	stream int32
}

// A keyNamer finds the communicator of each of one rank's calls.
type keyNamer struct {
	rank    int
	streams map[int32]int
	keys    map[keyedCall]communicatorKey
}

func (n *keyNamer) keyOf(c *Call) communicatorKey {
	key, found := n.keys[keyedCall{c.Args, c.stream}]
	if !found {
		key = n.newKey(c)
		n.keys[keyedCall{c.Args, c.stream}] = key
	}
	return key
}

func (n *keyNamer) newKey(c *Call) communicatorKey {
	key := communicatorKey{onHost: c.OnHost, from: c10d.Unknown, to: c10d.Unknown}
	if c.Group != nil {
		key.group = c.Group.Key()
	}
	switch {
	case c.Routine == c10d.Send && c.Peer != c10d.Unknown:
		key.from, key.to = n.rank, c.Peer
	case c.Routine == c10d.Recv && c.Peer != c10d.Unknown:
		key.from, key.to = c.Peer, n.rank
	case c.Routine == "" || c10d.PointToPoint(c.Routine):
		key.from, key.to = n.rank, n.rank
	case c.OnHost && (c.Group == nil || c.Group.Description == c10d.DefaultGroup):
		// Some ranks may know gloo's default group while others have only its threads.
		key.group, key.stream = "", int(c.stream)
	case c.Group == nil:
		if _, used := n.streams[c.stream]; !used {
			n.streams[c.stream] = len(n.streams)
		}
		key.stream = n.streams[c.stream]
	}
	return key
}

func matchCommunicator(key communicatorKey, members []*sequence, worldSize int) (matched []*Communicator, problem string) {
	comm := &Communicator{Group: members[0].calls[0].Group, Size: recordedSize(members)}
	assumed := false
	for _, m := range members {
		comm.Ranks = append(comm.Ranks, m.trace.Rank)
		assumed = assumed || m.calls[0].Group == nil
	}
	if key.from != c10d.Unknown {
		comm.Size = 2
	} else if assumed && len(members) > 1 && comm.Size > 0 && comm.Size < worldSize {
		return apart(members), "the traces do not say which ranks share each of the smaller groups, so their waiting cannot be told from their transfers"
	}
	a := aligner{assumed: assumed && key.from == c10d.Unknown && comm.Size != worldSize}
	comm.Collectives = a.align(members)
	if a.disagreement == "" {
		// Groups of one kind have equal sizes, so one with more than half of the ranks has them all.
		if comm.Size == 0 && len(members) > 1 && 2*len(members) > worldSize {
			comm.Size = worldSize
		}
		return []*Communicator{comm}, ""
	}
	where := "a group that the traces do not name"
	if comm.Group != nil {
		where = comm.Group.String()
	}
	problem = fmt.Sprintf("some calls of %s in %s could not be matched, so their waiting is not known: %s", words.Ranks(comm.Ranks), where, a.disagreement)
	if assumed && !a.matchedAny {
		return apart(members), problem
	}
	return []*Communicator{comm}, problem
}

// recordedSize returns the size of a group if its calls give one and only one, and otherwise 0.
func recordedSize(members []*sequence) (size int) {
	for _, m := range members {
		for _, c := range m.calls {
			if c.GroupSize != 0 && size != 0 && c.GroupSize != size {
				return 0
			}
			size = max(size, c.GroupSize)
		}
	}
	return size
}

// apart gives each rank's calls a communicator of their own.
func apart(members []*sequence) (all []*Communicator) {
	for i, m := range members {
		all = append(all, &Communicator{
			Group: m.calls[0].Group, Size: recordedSize(members[i : i+1]), Ranks: []int{m.trace.Rank}, Collectives: unmatched(members[i : i+1]),
		})
	}
	return all
}

// Bytes returns the call's size as nccl-tests gives it, or c10d.Unknown. Where ranks differ, it is the largest.
func (c Collective) Bytes(groupSize int) int64 {
	bytes := int64(c10d.Unknown)
	for _, p := range c {
		if p.Bytes == c10d.Unknown {
			bytes = max(bytes, p.sizeOver(groupSize))
		}
		bytes = max(bytes, p.Bytes)
	}
	return bytes
}
