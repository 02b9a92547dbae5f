package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gocomm/bw"
	"gocomm/internal/fault"
	"gocomm/internal/results/perflog"
	"gocomm/internal/results/reader"
	"gocomm/internal/words"
)

// Files reads the files of one command.
type Files struct {
	// Open passes the named file to read, and names the file in any error.
	Open func(name string, read func(io.Reader) error) error
	// Routines are for the runs that do not show their collective. Each such run takes the first that
	// fits, which then goes to the end of the list.
	Routines []string
	// Warn prints a warning or a note.
	Warn func(text string)
}

// Read returns the documents of each file.
func (f Files) Read(names ...string) ([]Report, error) {
	all := make([]Report, len(names))
	present := map[string]bool{}
	for i, name := range names {
		err := f.Open(name, func(r io.Reader) (err error) {
			all[i], err = f.read(name, r, present)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for _, name := range f.Routines {
		if !present[name] {
			f.Warn("warning: --routine " + name + " has no effect: the files show another collective for every run")
		}
	}
	return all, nil
}

// read adds the routines of the file's rows to present.
func (f *Files) read(name string, r io.Reader, present map[string]bool) (Report, error) {
	all, err := reader.ReadAny(r)
	if err != nil {
		return nil, err
	}
	if name == "-" {
		name = "stdin"
	}
	for i := range all {
		saved := &all[i]
		saved.File = name
		if perflog.Unnamed(&saved.Document) {
			taken, err := perflog.Name(&saved.Document, f.Routines)
			if err != nil {
				return nil, err
			}
			f.Routines = slices.Concat(f.Routines[:taken], f.Routines[taken+1:], f.Routines[taken:taken+1])
		}
		for k := range saved.Results {
			row := &saved.Results[k]
			if row.Routine == "" && len(f.Routines) == 1 { // a CSV of only sizes and times
				row.Routine = f.Routines[0]
			}
			present[row.Routine] = true
		}
		for _, warning := range reader.Warnings(saved.Document) {
			f.Warn(words.PrintableLines(strings.Replace(warning, ": ", fmt.Sprintf(": %q: ", name), 1)))
		}
	}
	return all, nil
}

// Report reads files, and fills in from cluster what a log or a CSV does not say. A 0 there fills in nothing.
func (f Files) Report(names []string, cluster bw.Cluster) (Report, error) {
	files, err := f.Read(names...)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(files...)
	notes, err := all.setSize(cluster.Ranks, cluster.Nodes)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	if cluster.Intra > 0 || cluster.Inter > 0 {
		notes = append(notes, all.addIdeals(cluster.Intra, cluster.Inter)...)
	}
	for _, note := range notes {
		f.Warn(note)
	}
	return all, nil
}
