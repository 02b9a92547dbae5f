// Package reader reads saved results: gocomm's JSON and CSV, other benchmarks' output, and a CSV
// of pairs. Its errors leave naming the file to the caller.
package reader

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"gocomm/internal/input"
	"gocomm/internal/input/jsonfile"
	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/results/perflog"
)

// headerReach is how far into a file the header of a CSV may be.
const headerReach = 64 << 10

// ReadAny returns a file's documents, of which there is at least one. Every row has its bytes and its
// time, and any other field that the file lacks is zero. A run may be perflog.Unnamed.
func ReadAny(r io.Reader) ([]results.Saved, error) {
	decoded, err := input.Text(r)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(decoded, headerReach)
	start, err := text.Peek(headerReach)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start = bytes.Clone(start)
	switch {
	case perflog.IsRecords(start):
		return converted(perflog.ReadRecords(text))
	case jsonfile.IsJSON(text) && !startsWithStrayJSON(start):
		return readJSON(text)
	case jsonfile.IsHugeValue(text):
		return nil, errors.New("this is not a result: it is not a JSON object, and its first line is longer than 64 KiB")
	case sheet.HasHeader(start, pairColumns...) && !isLog(start, readPairs):
		return readPairs(text)
	case sheet.HasHeader(start, columns...) && !isLog(start, readCSV):
		return converted(readCSV(text))
	case regexp.MustCompile(`(?m)^# (routine|line) .* place .* busbw .* wrong`).Match(start):
		return nil, errors.New("this is gocomm's table, which is for people; save the result as .json or .csv")
	}
	docs, err := perflog.ReadText(text)
	if err == nil && len(docs) == 0 {
		err = notAResult(start)
	}
	return converted(docs, err)
}

// isLog tells a log from a CSV, when a line of it looks like a header.
func isLog[T any](start []byte, readTable func(io.Reader) (T, error)) bool {
	if !perflog.MayBeLog(start) {
		return false
	}
	wholeLines := start[:bytes.LastIndexAny(start, "\r\n")+1]
	_, err := readTable(bytes.NewReader(wholeLines))
	return err != nil
}

// No line of a JSON file starts with #, but a job script may print some JSON before the benchmark runs.
var commentLine = regexp.MustCompile(`(?m)^#`)

func startsWithStrayJSON(start []byte) bool {
	return commentLine.Match(start) && perflog.MayBeLog(start)
}

func notAResult(start []byte) error {
	switch _, why := readCSV(bytes.NewReader(start)); {
	case errors.Is(why, sheet.ErrNCCLLog):
		return errors.New("this is an NCCL log with no nccl-tests table; gocomm patterns reads those")
	case why == nil, errors.Is(why, sheet.ErrGzip):
		return errors.New("this is not nccl-tests' output; unpack any other kind of result")
	case len(bytes.TrimSpace(start)) == 0:
		return why
	default:
		return fmt.Errorf("this is not a result of gocomm or nccl-tests; as a CSV, %w", why)
	}
}

func converted(docs []results.Document, err error) ([]results.Saved, error) {
	if err != nil {
		return nil, err
	}
	all := make([]results.Saved, len(docs))
	for i, doc := range docs {
		all[i].Document = doc
	}
	return all, nil
}

// ReadFor returns a file's runs, for a caller that wants rows. A run whose log does not show its
// collective takes the routine. If that does not fit the run, it is an error, unless another run has the routine.
func ReadFor(r io.Reader, routine string) ([]results.Document, error) {
	all, err := ReadAny(r)
	if err != nil {
		return nil, err
	}
	return Runs(all, routine)
}

// Runs is ReadFor for documents that have been read.
func Runs(all []results.Saved, routine string) ([]results.Document, error) {
	var docs []results.Document
	var unnamed error
	for _, saved := range all {
		if saved.HasPairs() {
			return nil, fmt.Errorf(`this %q document has no "results"`, saved.Kind)
		}
		if perflog.Unnamed(&saved.Document) {
			if _, err := perflog.Name(&saved.Document, slices.DeleteFunc([]string{routine}, func(name string) bool { return name == "" })); err != nil {
				unnamed = err
				continue
			}
		}
		docs = append(docs, saved.Document)
	}
	if unnamed != nil && !slices.ContainsFunc(docs, func(doc results.Document) bool { return slices.Contains(doc.Method.Routines, routine) }) {
		return nil, unnamed
	}
	return docs, nil
}

// Warnings are about reading a run. Those in gocomm's own JSON were printed when it ran.
func Warnings(doc results.Document) []string {
	if doc.Source == nil {
		return nil
	}
	return doc.Warnings
}
