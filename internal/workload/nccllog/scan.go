package nccllog

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"

	"gocomm/internal/input/sheet"
)

const (
	windowSize = 256 << 10
	// maxRecordReach is how far a record may extend to either side of its marker.
	maxRecordReach = 512
)

// A record is found by a word inside it rather than by line, since lines are torn, glued together
// and of any length. Each marker starts with a capital, which is rare in a log and so quick to find.
var markers = [...]struct {
	text []byte
	read func(t *Tally, before, after []byte)
}{
	{[]byte("Count "), (*Tally).readCall},
	{[]byte("Bytes -> "), (*Tally).readTuning},
	{[]byte("Dev "), (*Tally).readDevice},
	{[]byte("Ranks "), (*Tally).readSpan},
}

// scan slides a window over the text. What came before an error is still counted.
func (t *Tally) scan(text io.Reader) error {
	filled, scanned := 0, 0
	var soFar maphash.Hash
	soFar.SetSeed(t.seed)
	repeats := false
	// A window is skipped if an earlier log was the same up to its end.
	scanNew := func(window []byte, to int) {
		_, _ = soFar.Write(window) // which never fails
		sum := soFar.Sum64()
		repeats = t.seen[sum]
		if !repeats {
			t.seen[sum] = true
			t.scanRange(window, scanned, to)
		}
	}
	for {
		n, err := text.Read(t.window[filled:])
		filled += n
		if err != nil {
			scanNew(t.window[:filled], filled)
			if repeats && filled > 0 {
				t.repeated++
			}
			if limitErr := t.checkLimits(); limitErr != nil || errors.Is(err, io.EOF) {
				return limitErr
			}
			return err
		}
		if filled == len(t.window) {
			scanNew(t.window, filled-maxRecordReach)
			if err := t.checkLimits(); err != nil {
				return err
			}
			filled, scanned = copy(t.window, t.window[filled-2*maxRecordReach:]), maxRecordReach
		}
	}
}

// scanRange reads, in order, the records whose markers start in text[from:to].
func (t *Tally) scanRange(text []byte, from, to int) {
	var next [len(markers)]int
	for i, m := range markers {
		next[i] = indexFrom(text, m.text, from)
	}
	for {
		first := 0
		for i := range next {
			if next[i] < next[first] {
				first = i
			}
		}
		m, start := &markers[first], next[first]
		if start >= to {
			return
		}
		end := start + len(m.text)
		m.read(t, text[max(start-maxRecordReach, 0):start], text[end:min(start+maxRecordReach, len(text))])
		next[first] = indexFrom(text, m.text, end)
	}
}

func indexFrom(text, marker []byte, from int) int {
	if i := bytes.Index(text[from:], marker); i >= 0 {
		return from + i
	}
	return len(text)
}

func (t *Tally) readCall(before, after []byte) {
	line, whole := parseCall(after)
	before, ok := cutSuffix(before, ": op")
	if !ok && !whole {
		return
	}
	before, name := cutTrailing(before, letters)
	from := parseOrigin(before)
	op, known := t.operationNamed(before, name, from)
	line.operation = op
	switch {
	case !ok, !whole, !known && !from.known():
		t.torn++
	case !known, !line.datatype.Valid():
		t.unsupported++
	case line.tooLarge():
		t.torn++
	case line.count > 0:
		t.addCall(from, line)
	}
}

func (t *Tally) readTuning(before, after []byte) {
	before, size, name, ok := parseTunedSize(before)
	if !ok {
		return
	}
	chosen, perRank, ok := parseChoice(after)
	from := parseOrigin(before)
	op, known := t.operationNamed(before, name, from)
	if len(name) == 0 {
		op, known = unnamed, t.startsMessage(before) && !perRank
	}
	if ok && known && 0 < size && size <= sheet.MaxNumber {
		t.addTuning(from, tunedSize{op, size, perRank}, chosen)
	}
}

func (t *Tally) operationNamed(before, name []byte, from origin) (operation, bool) {
	op, ok := parseOperation(name)
	if ok && !from.known() && endsAnotherName(op) {
		return op, t.startsMessage(before)
	}
	return op, ok
}

// startsMessage reports whether what follows text is whole, and not what a tear has left of a name or a size.
func (t *Tally) startsMessage(text []byte) bool {
	if bytes.HasSuffix(withoutRank(text), []byte(levelTag)) {
		return true
	}
	// Only in a log stripped of all its prefixes is a missing one no sign of a tear.
	return len(t.processes.byName) == 0 && !bytes.Contains(text, []byte(levelTag))
}

// readDevice reads "comm P rank N nranks N cudaDev N " around "Dev ".
func (t *Tally) readDevice(before, after []byte) {
	before, ok := cutSuffix(before, " cuda")
	if !ok {
		return
	}
	from, line, head := parseInitHead(before)
	head.expect(" nranks ")
	line.ranks = head.cInt()
	tail := cursor{rest: after}
	line.device = tail.cInt()
	tail.expect(" ")
	if !head.failed && len(head.rest) == 0 && !tail.failed {
		t.addInit(from, line)
	}
}

// readSpan reads "comm P rank N nRanks N nNodes N " around "Ranks ".
func (t *Tally) readSpan(before, after []byte) {
	before, ok := cutSuffix(before, " n")
	if !ok {
		return
	}
	from, line, head := parseInitHead(before)
	tail := cursor{rest: after}
	line.ranks = tail.cInt()
	tail.expect(" nNodes ")
	line.nodes = tail.cInt()
	tail.expect(" ")
	if !head.failed && len(head.rest) == 0 && !tail.failed && 0 < line.nodes && line.nodes <= line.ranks {
		t.addInit(from, line)
	}
}
