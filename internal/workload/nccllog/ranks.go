package nccllog

// lastDefaultStream is CUDA's per-thread stream. Handles up to it mean the same on every GPU.
const lastDefaultStream = 2

// A rank is one GPU of one process.
type rank struct {
	process *process
	device  int
	// gpuIndex numbers the GPUs that a thread drives without changing its current device.
	gpuIndex int
}

// An owner is the rank that a member's calls count for, and among how many ranks they are divided.
type owner struct {
	rank  rank
	among int64
}

// A signature is equal for all members of one communicator, since they make the same collective calls.
type signature struct {
	ranks       int
	collectives uint64 // a hash of the set
}

// assignRanks decides whose calls each member's are.
func (t *Tally) assignRanks() map[*member]owner {
	owners := map[*member]owner{}
	type deviceSignature struct {
		rank
		signature
	}
	candidates, alike := map[deviceSignature][]*member{}, map[signature]int{}
	for _, m := range t.members {
		switch {
		case m.process.name == "":
		case m.device != noDevice:
			owners[m] = owner{rank{process: m.process, device: m.device}, 1}
		default:
			key := deviceSignature{rank{process: m.process, device: m.threadDevice}, m.signature()}
			candidates[key] = append(candidates[key], m)
			alike[key.signature]++
		}
	}
	for key, members := range candidates {
		oneCommunicator := alike[key.signature] <= key.ranks && t.couldBeDistinctGPUs(members)
		for i, m := range members {
			if oneCommunicator {
				key.gpuIndex = i
			}
			owners[m] = owner{key.rank, 1}
		}
	}
	t.assignAnonymous(owners)
	return owners
}

// assignAnonymous gives calls that lost their prefix to the rank that has their communicator's
// address. Where none or several have it, they count as a rank of their own.
func (t *Tally) assignAnonymous(owners map[*member]owner) {
	ranksAt := map[address]map[rank]bool{}
	for m, s := range owners {
		key := address{m.pointer, m.ranks}
		if ranksAt[key] == nil {
			ranksAt[key] = map[rank]bool{}
		}
		ranksAt[key][s.rank] = true
	}
	for i, m := range t.members {
		if m.process.name != "" {
			continue
		}
		at := address{m.pointer, m.ranks}
		ranks := ranksAt[at]
		owners[m] = owner{rank{process: m.process, gpuIndex: i}, int64(max(len(ranks), 1))}
		if len(ranks) == 1 && !t.created[at].shared {
			for r := range ranks {
				owners[m] = owner{r, 1}
			}
		}
	}
}

// couldBeDistinctGPUs reports whether members can be different GPUs in one communicator: a stream belongs
// to one GPU, and all make as many collective calls, give or take lost lines.
func (t *Tally) couldBeDistinctGPUs(members []*member) bool {
	streams := map[uint64]bool{}
	expected, slack := members[0].collectiveCalls(), int64(1+t.torn)
	for _, m := range members {
		if n := m.collectiveCalls(); streams[m.stream] || n < expected-slack || n > expected+slack {
			return false
		}
		streams[m.stream] = m.stream > lastDefaultStream
	}
	return true
}

func (m *member) collectiveCalls() (n int64) {
	for r, calls := range m.calls {
		if !r.operation.pointToPoint() {
			n += calls
		}
	}
	return n
}

func (m *member) signature() signature {
	l := signature{ranks: m.ranks}
	for r := range m.calls {
		if !r.operation.pointToPoint() {
			spread := uint64(r.firstSeen) * 0x9e3779b97f4a7c15
			l.collectives += spread ^ spread>>29
		}
	}
	return l
}
