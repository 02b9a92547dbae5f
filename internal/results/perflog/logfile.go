package perflog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"gocomm/internal/input"
	"gocomm/internal/results"
)

const maxLineBytes = 64 << 10 // a longer one is read in pieces

// logFile is what the readers of one file share.
type logFile struct {
	usage
	readers map[string]*reader // by prefix
	latest  *reader
	runs    []*run // in the order of their first lines
	// runOnHost is the last run that listed a host.
	runOnHost map[string]*run
	failures  []failure
	failed    map[failureKey]bool

	line      int
	mentioned []string
	fields    []string
}

var logPhrases = regexp.MustCompile(`NCCL INFO |minBytes \d|Collective test |algbw +busbw |# OSU |# Benchmarking `)

// MayBeLog reports whether the start of a file has words that only a benchmark or NCCL prints.
func MayBeLog(start []byte) bool { return logPhrases.Match(start) }

// ReadText returns the runs in a log, which may be none.
func ReadText(r io.Reader) ([]results.Document, error) {
	text, _, err := input.Log(r)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 4*maxLineBytes), 4*maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return input.ScanLines(data, atEOF || len(data) > maxLineBytes)
	})
	f := &logFile{readers: map[string]*reader{}, runOnHost: map[string]*run{}, failed: map[failureKey]bool{}}
	f.latest = &reader{logFile: f} // for what comes before the first job
	first := f.latest
	for f.line = 1; lines.Scan(); f.line++ {
		f.readLine(lines.Bytes())
		if err := f.check(); err != nil {
			return nil, fmt.Errorf("line %d: %w", f.line, err)
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) { // a killed job leaves its gzip cut short
		return nil, err
	}
	first.endRow()
	return f.finish()
}

// readLine skips quickly over NCCL's messages, which are most of a large log. Output can be glued to
// either end of one.
func (f *logFile) readLine(line []byte) {
	f.lineBytes = len(line)
	before, message, isMessage := bytes.Cut(line, []byte(" NCCL INFO "))
	outputAfter, setting := bytes.Contains(message, []byte("    ")), bytes.HasPrefix(message, []byte("NCCL"))
	outputBefore := !isMessage || f.latest.partialRow != nil || len(f.readers) > 1 || bytes.Count(before, []byte(" ")) > 3
	if len(line) == 0 || !outputBefore && !outputAfter && !setting {
		return
	}
	output := withoutTimestamps(string(before))
	t := f.readerOf(output)
	if outputBefore {
		t.readOutput(output)
	}
	if outputAfter {
		t.readOutput(string(message))
	} else if setting {
		t.readMessage(string(message))
	}
}

func (f *logFile) finish() ([]results.Document, error) {
	for _, prefix := range slices.Sorted(maps.Keys(f.readers)) {
		f.readers[prefix].endRow()
	}
	f.assignFailures()
	if err := separateJobs(f.runs); err != nil {
		return nil, err
	}
	prefixes := map[string]bool{}
	for _, r := range f.runs {
		prefixes[r.prefix] = true
	}
	docs := make([]results.Document, 0, len(f.runs))
	for _, r := range f.runs {
		if !r.started() {
			continue
		}
		if len(prefixes) > 1 && len(r.listedRanks) == 0 && r.prefix != "" {
			r.doc.Source.Job = prefixName(r.prefix)
		}
		docs = append(docs, r.finish())
		r.rows = nil
	}
	return docs, nil
}
