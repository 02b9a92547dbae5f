package routine

// ShareAlignment is what nccl-tests rounds each rank's share down to.
const ShareAlignment = 16

// SendBlocks returns how many blocks of count elements a send buffer holds.
func (r Routine) SendBlocks(ranks int) int64 { return blocks(table[r].splitSend, ranks) }

// RecvBlocks returns how many blocks of count elements a receive buffer holds.
func (r Routine) RecvBlocks(ranks int) int64 { return blocks(table[r].splitRecv, ranks) }

// Blocks returns how many blocks the larger buffer holds.
func (r Routine) Blocks(ranks int) int64 { return blocks(r.split(), ranks) }

func (r Routine) split() bool { return table[r].splitSend || table[r].splitRecv }

func blocks(split bool, ranks int) int64 {
	if split {
		return int64(ranks)
	}
	return 1
}

// Count returns the library's count argument for a larger buffer of at most the given bytes.
func (r Routine) Count(bytes, elementSize int64, ranks int) int64 {
	if !r.split() {
		return bytes / elementSize
	}
	return bytes / int64(ranks) / ShareAlignment * ShareAlignment / elementSize
}

// InPlaceBlocks returns the blocks of a shared buffer at which a rank's send and receive buffers
// start. As in NCCL, the smaller buffer is the rank's own block of the larger.
func (r Routine) InPlaceBlocks(rank int) (send, recv int64) {
	switch e := table[r]; {
	case e.splitSend == e.splitRecv:
		return 0, 0
	case e.splitRecv:
		return int64(rank), 0
	default:
		return 0, int64(rank)
	}
}
