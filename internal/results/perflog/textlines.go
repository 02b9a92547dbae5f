package perflog

import (
	"slices"
	"strings"

	"gocomm/internal/results"
)

// lineReaders read the lines around the table. Each line is recognized by a phrase, since any prefix may
// come before it.
var lineReaders = []struct {
	phrase string
	read   func(t *reader, l textLine)
}{
	{"ccl-tests version ", (*reader).readVersion},
	{"Collective test starting: ", func(t *reader, l textLine) { t.runFor(nameStage).program = l.word() }},
	{"Collective test concluded: ", (*reader).readConclusion},
	{"minBytes ", (*reader).readOptions},
	{"Rank ", (*reader).readRank},
	{"busbw", (*reader).readHeader},
	{"-place", (*reader).readPlacements},
	{"Out of bounds values", (*reader).readBounds},
	{"Avg bus bandwidth", (*reader).readAverage},
	{"NCCL version ", (*reader).readLibrary},
	{"Blocking Enabled", (*reader).readBlocking},
	{"# gocomm: with ", (*reader).readTuning},
	{"# gocomm ", (*reader).readGocommVersion},
	{"Test ", (*reader).readFailure},
	{"_perf", (*reader).readMention},
}

type textLine struct {
	line, rest string // rest follows the phrase
	fields     []string
}

// word is the first after the phrase.
func (l textLine) word() string {
	for word := range strings.FieldsSeq(strings.TrimLeft(l.rest, " \t:")) {
		return word
	}
	return ""
}

// after returns the field that follows some others, or "".
func (l textLine) after(keys ...string) string {
	for i := len(keys); i < len(l.fields); i++ {
		if slices.Equal(l.fields[i-len(keys):i], keys) {
			return l.fields[i]
		}
	}
	return ""
}

// number is after for a count, and is 0 if there is none.
func (l textLine) number(keys ...string) int64 {
	if n, ok := whole(strings.TrimSuffix(l.after(keys...), ",")); ok && n < 1<<31 {
		return n
	}
	return 0
}

func (t *reader) readTextLine(line string, fields []string) {
	for _, r := range lineReaders {
		if _, rest, found := strings.Cut(line, r.phrase); found {
			r.read(t, textLine{line, rest, fields})
			return
		}
	}
}

func (t *reader) readVersion(l textLine) {
	doc := &t.runFor(versionStage).doc
	if strings.Contains(l.line, "rccl-tests") {
		doc.Source.Program = rcclTests
	}
	_, l.rest, _ = strings.Cut(l.rest, "ccl-library=")
	code, _ := whole(l.word())
	doc.Versions.NCCLTests, doc.Versions.NCCL = l.after("version"), ncclVersion(code)
}

func (t *reader) readOptions(l textLine) {
	if l.after("minBytes") == "" || l.after("maxBytes") == "" {
		return
	}
	warmup := l.after("warmup", "iters:")
	t.runFor(optionsStage).setMethod(l.number("warmup", "iters:"), l.number("warmup", "iters:", warmup, "iters:"),
		l.number("agg", "iters:"), l.number("validation:"), l.number("graph:"))
}

func (t *reader) readBlocking(textLine) {
	if t.run.running() {
		t.run.doc.Method.Blocking = true
	}
}

// readGocommVersion reads "gocomm VERSION, backend nccl, event timer, median batch".
func (t *reader) readGocommVersion(l textLine) {
	version, rest, found := strings.Cut(l.rest, ", backend ")
	if !found || !t.run.running() {
		return
	}
	backend, method, _ := strings.Cut(strings.TrimSpace(rest), ",")
	t.run.madeByGocomm(version, backend)
	if strings.Contains(method, results.EventTimer) {
		t.run.doc.Method.Timer = results.EventTimer
	}
}

// readTuning reads the algorithm, the protocol or both that gocomm chose for the next row.
func (t *reader) readTuning(l textLine) {
	t.endRow()
	if !t.run.running() {
		return
	}
	t.run.algo, t.run.proto = nil, nil
	for choice := range strings.FieldsSeq(l.rest) {
		if strings.HasPrefix(choice, "LL") || choice == "Simple" {
			t.run.proto = &choice
		} else {
			t.run.algo = &choice
		}
	}
}

// readRank reads "Rank 0 Group 0 Pid 1 on host device 0 [0000:1b:00] name". Older logs lack Group and Pid.
func (t *reader) readRank(l textLine) {
	const maxRank = 1 << 24
	l.fields = strings.Fields(l.rest)
	rank, ok := whole(l.word())
	at := slices.Index(l.fields, "device")
	if !ok || rank >= maxRank || at < 3 || l.fields[at-2] != "on" || len(l.fields) < at+3 {
		return
	}
	t.endRow()
	host := escaped(l.fields[at-1])
	r := t.rankRun(int(rank), host)
	t.keep(&t.ranks)
	t.runOnHost[host] = r
	r.listedRanks[int(rank)] = listedRank{group: int(l.number("Group")), Device: results.Device{
		Rank: int(rank), Host: host, Ordinal: int(l.number("device")),
		PCIBusID: strings.Trim(l.fields[at+2], "[]"), Name: escaped(strings.Join(l.fields[at+3:], " ")),
	}}
}

func (t *reader) readHeader(l textLine) {
	h, ok := parseHeader(l.line, l.fields)
	if !ok {
		return
	}
	h.inPlaceFirst, t.inPlaceFirst = t.inPlaceFirst, false
	t.endRow()
	r := t.run
	if r == nil || r.stage != headerStage || t.listed() != nil {
		r = t.runFor(headerStage)
	}
	r.evidence.header, r.cpuTime = &h, h.cpuTime
	if h.untyped {
		r.doc.Source.Program = mscclppTest
	}
}

// readPlacements reads the line above the header. RCCL's can have in-place alone, and MSCCL++'s has it first.
func (t *reader) readPlacements(l textLine) {
	in, out := slices.Index(l.fields, "in-place"), slices.Index(l.fields, "out-of-place")
	if strings.HasSuffix(strings.TrimRight(l.line, " \t|"), "-place") && max(in, out) >= 0 {
		t.inPlaceFirst = in >= 0 && (out < 0 || in < out)
	}
}

func (t *reader) readBounds(l textLine) {
	doc := &t.runFor(boundsStage).doc
	if count, ok := whole(l.word()); ok {
		doc.Source.OutOfBounds = &count
	}
	doc.Complete = true
}

func (t *reader) readAverage(l textLine) {
	doc := &t.runFor(averageStage).doc
	average := parsePrinted(l.word())
	doc.Source.AvgBusBW, doc.Complete = average.known(), true
}

func (t *reader) readConclusion(l textLine) {
	if r := t.runFor(lastStage); r.program == "" {
		r.program = l.word()
	}
}

func (t *reader) readLibrary(l textLine) {
	if t.run.running() {
		t.run.doc.Versions.NCCL, _, _ = strings.Cut(l.word(), "+")
	}
}

// readMessage reads what follows NCCL INFO.
func (t *reader) readMessage(message string) {
	if variable, value, found := strings.Cut(message, " set by environment to "); found && t.run.running() && !strings.Contains(variable, " ") {
		t.run.setSetting(&t.usage, variable, strings.TrimSuffix(strings.TrimSpace(value), "."))
	} else if rest, found := strings.CutPrefix(message, "NCCL version "); found {
		t.readLibrary(textLine{rest: rest})
	}
}

// readMention notes a program's name. It skips a backtrace, which has an address right after the name.
func (t *reader) readMention(l textLine) {
	for _, field := range l.fields {
		if !strings.HasSuffix(field, "_perf") && !strings.HasSuffix(field, "_perf_mpi") {
			continue
		}
		if name := routineIn(field); name != "" && !slices.Contains(t.mentioned, name) {
			t.mentioned = append(t.mentioned, name)
		}
	}
}
