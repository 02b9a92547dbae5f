package perflog

import (
	"cmp"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// A failure is a line such as "node01: Test NCCL failure". Any rank can print one, under its own prefix.
type failure struct {
	failureKey
	line int
	text string
}

type failureKey struct {
	host   string
	during *run // nil if none was running
}

// readFailure keeps a host's first failure, which has the cause. The lines after it only trace the calls.
func (t *reader) readFailure(l textLine) {
	failed := slices.ContainsFunc([]string{"failure", "timeout", "NCCL failure", "CUDA failure", "HIP failure"}, func(start string) bool {
		return strings.HasPrefix(l.rest, start)
	})
	if !failed {
		return
	}
	var key failureKey
	if before, named := strings.CutSuffix(l.line, ": Test "+l.rest); named && !strings.Contains(before, " pid ") {
		key.host = escaped(t.hostAtEnd(before))
	}
	if t.runOnHost[key.host].running() {
		key.during = t.runOnHost[key.host]
	} else if t.run.running() {
		key.during = t.run
	}
	if !t.failed[key] {
		t.failed[key] = true
		t.failures = append(t.failures, failure{key, t.line, errorText("Test " + l.rest)})
		t.keep(&t.ranks)
	}
}

func errorText(line string) string { return words.Printable(escaped(strings.TrimSpace(line)), 300) }

// hostAtEnd allows for a row's cell that is glued to the name.
func (t *reader) hostAtEnd(text string) string {
	const maxNameBytes = 255
	name := text[strings.LastIndexAny(text, " \t:]>")+1:]
	name = name[max(len(name)-maxNameBytes, 0):]
	if cell := t.cutNCCLPrefix(name + ":"); len(cell) < len(name) {
		return name[len(cell):]
	}
	return name
}

// assignFailures gives a host that failed before it printed anything else a run of its own, or the
// file would look as if it had never been tested.
func (f *logFile) assignFailures() {
	for _, each := range f.failures {
		r, listed := each.during, f.runOnHost[each.host] != nil
		switch unlisted := each.host != "" && !listed; {
		case r != nil && (!r.doc.Complete || !unlisted || len(r.listedRanks) == 0):
			r.doc.Error = cmp.Or(r.doc.Error, each.text)
		case unlisted && len(f.runs) > 0 && len(f.runs) < maxRuns:
			r = newRun(each.line)
			r.doc.Error, r.doc.Hosts = each.text, []results.Host{{Name: each.host, Ranks: []int{}}}
			f.runs, f.runOnHost[each.host] = append(f.runs, r), r
		}
	}
}
