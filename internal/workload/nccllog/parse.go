package nccllog

import (
	"bytes"

	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

const (
	levelTag = "NCCL INFO "
	noDevice = -1
)

// An origin is a line's prefix. It points into the window, and is empty where the prefix is lost.
type origin struct {
	hostAndPID []byte
	device     int
}

func (o origin) known() bool { return len(o.hostAndPID) > 0 }

// parseOrigin reads "host:pid:tid [dev] NCCL INFO " from the end of text.
func parseOrigin(text []byte) origin {
	text, tagged := cutSuffix(withoutRank(text), "] "+levelTag)
	text, deviceDigits := cutTrailing(text, digits)
	device, numbered := decimal(deviceDigits)
	text, bracketed := cutSuffix(text, " [")
	text, _ = cutTrailing(text, digits)
	throughPID, hasThread := cutSuffix(text, ":")
	text, pid := cutTrailing(throughPID, digits)
	text, hasPID := cutSuffix(text, ":")
	text, host := cutTrailing(text, nameBytes)
	// Old versions print prefix and message separately, so after two prefixes either may own it.
	_, ambiguous := cutSuffix(text, levelTag)
	if !tagged || !numbered || !bracketed || !hasThread || !hasPID || len(pid) == 0 || len(host) == 0 || ambiguous {
		return origin{device: noDevice}
	}
	return origin{throughPID[len(text)+gluedSeconds(text, host):], int(device)}
}

// withoutRank removes the "[3] " or "[Rank 3] " that some builds put at the start of a message.
func withoutRank(text []byte) []byte {
	rest, bracketed := cutSuffix(text, "] ")
	if !bracketed {
		return text
	}
	rest, _ = cutTrailing(rest, digits)
	rest, _ = cutSuffix(rest, "Rank ")
	rest, _ = cutSuffix(rest, "rank ")
	if rest, opened := cutSuffix(rest, "["); opened {
		return rest
	}
	return text
}

// gluedSeconds returns how many bytes of host are the end of a time of day, as in "12:34:56.789node01".
// NCCL puts no space after a NCCL_DEBUG_TIMESTAMP_FORMAT that has none.
func gluedSeconds(before, host []byte) int {
	before, afterMinutes := cutSuffix(before, ":")
	before, minutes := cutTrailing(before, digits)
	_, afterHours := cutSuffix(before, ":")
	if !afterMinutes || len(minutes) != 2 || !afterHours || len(host) <= 2 || !digits[host[0]] || !digits[host[1]] {
		return 0
	}
	c := cursor{rest: host[2:]}
	if c.accept(".") {
		c.take(digits)
	}
	return len(host) - len(c.rest)
}

// A name stands before any that it ends with.
var operationNames = [...]struct {
	logged    string
	operation operation
}{
	{"AllReduce", operation(routine.AllReduce)},
	{"AllGather", operation(routine.AllGather)},
	{"ReduceScatter", operation(routine.ReduceScatter)},
	{"Broadcast", operation(routine.Broadcast)},
	{"SendRecv", operation(routine.SendRecv)},
	{"Send", send},
	{"Recv", recv},
	{"Reduce", operation(routine.Reduce)},
	{"AlltoAll", operation(routine.AllToAll)},
	{"AllToAll", operation(routine.AllToAll)}, // RCCL
	{"Gather", operation(routine.Gather)},
	{"Scatter", operation(routine.Scatter)},
}

// parseOperation looks only at the end of the word, since other output can be glued to its start.
func parseOperation(word []byte) (operation, bool) {
	for i := range operationNames {
		if _, ok := cutSuffix(word, operationNames[i].logged); ok {
			return operationNames[i].operation, true
		}
	}
	return unnamed, false
}

// endsAnotherName reports whether a torn line could have left op's name as the end of a longer one,
// as Reduce is of AllReduce.
func endsAnotherName(op operation) bool {
	r := routine.Routine(op)
	return r == routine.Reduce || r == routine.Gather || r == routine.Scatter
}

type callLine struct {
	call
	pointer, stream uint64
	opCount         uint64
	deduplicated    bool // Ray printed it in place of several alike
}

// parseCall reads what follows "opCount ". The stream may be missing.
func parseCall(text []byte) (line callLine, ok bool) {
	c := cursor{rest: text}
	line.opCount = hex(c.take(hexDigits))
	c.expect(" sendbuff ")
	c.address()
	c.expect(" recvbuff ")
	c.address()
	if c.accept(" acc ") { // RCCL
		c.address()
	}
	c.expect(" count ")
	line.count = c.number()
	c.expect(" datatype ")
	line.datatype = dtype.Type(c.cInt())
	c.expect(" op ")
	c.accept("-") // a reduction that the program created has any value
	c.number()
	c.expect(" root ")
	c.accept("-")
	c.number()
	c.expect(" comm ")
	line.pointer = c.pointer()
	c.expect(" [nranks=")
	line.ranks = c.cInt()
	c.expect("]")
	ok = !c.failed && line.ranks > 0
	if c.accept(" stream ") {
		line.stream = c.pointer()
	}
	line.deduplicated = c.accept(" [repeated ")
	return line, ok
}

// parseTunedSize reads "N ", "Name: N " or "Name [Symmetric]: N " from the end of text.
func parseTunedSize(text []byte) (before []byte, size int64, name []byte, ok bool) {
	text, spaced := cutSuffix(text, " ")
	text, sizeDigits := cutTrailing(text, digits)
	size, ok = decimal(sizeDigits)
	text, named := cutSuffix(text, ": ")
	if named {
		if rest, tagged := cutSuffix(text, "]"); tagged {
			rest, _ = cutTrailing(rest, tagBytes)
			text, _ = cutSuffix(rest, " [")
		}
		text, name = cutTrailing(text, letters)
	}
	return text, size, name, ok && spaced
}

// lookUp takes a name or, as older versions print, its number.
func lookUp(names []string, word []byte) string {
	if len(word) == 1 && int(word[0]-'0') < len(names) {
		return names[word[0]-'0']
	}
	return algo.Find(names, string(word))
}

// parseChoice reads what follows "Bytes -> ". The version that stopped printing a time also began
// to give the size per rank.
func parseChoice(text []byte) (chosen choice, perRank, ok bool) {
	c := cursor{rest: text}
	if c.accept("Kernel ") || c.accept("cudaMemcpy") || c.accept("RMA proxy") {
		return choice{}, true, true
	}
	c.expect("Algo ")
	chosen.algorithm = lookUp(algo.Algorithms, c.take(nameBytes))
	c.expect(" proto ")
	chosen.protocol = lookUp(algo.Protocols, c.take(nameBytes))
	if c.accept(" channel") {
		return chosen, true, !c.failed
	}
	c.expect(" time ")
	chosen.picoseconds = parseMicroseconds(c.rest)
	return chosen, false, !c.failed
}

// parseMicroseconds reads C's %f as picoseconds, or gives 0.
func parseMicroseconds(text []byte) int64 {
	const decimals, maxMicroseconds = 6, 1e12
	c := cursor{rest: text}
	value := c.number()
	c.expect(".")
	fraction := c.take(digits)
	if c.failed || value > maxMicroseconds {
		return 0
	}
	for i := range decimals {
		value *= 10
		if i < len(fraction) {
			value += int64(fraction[i] - '0')
		}
	}
	return value
}

// An initLine gives either a communicator's device or its nodes.
type initLine struct {
	pointer                    uint64
	rank, ranks, device, nodes int
}

// parseInitHead reads the last message in text up to "comm P rank N". The name of the function that
// made the communicator can stand before that.
func parseInitHead(text []byte) (from origin, line initLine, c cursor) {
	tag := bytes.LastIndex(text, []byte(levelTag))
	if tag < 0 || bytes.ContainsAny(text[tag:], "\r\n") {
		return from, line, cursor{failed: true}
	}
	message := tag + len(levelTag)
	from = parseOrigin(text[:message])
	_, c.rest, _ = bytes.Cut(text[message:], []byte("comm "))
	c.failed = !from.known()
	line.pointer = c.pointer()
	c.expect(" rank ")
	line.rank = c.cInt()
	return from, line, c
}
