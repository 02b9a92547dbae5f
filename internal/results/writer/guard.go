package writer

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"gocomm/internal/fault"
	"gocomm/internal/input"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

// KeepMeasurement is the Guard that refuses to replace a measurement, unless the new text holds it too.
func KeepMeasurement(name string, next io.Reader) error {
	file, err := openRegular(name)
	if file == nil && err == nil {
		return nil
	}
	var old []byte
	if err == nil {
		old, err = io.ReadAll(io.LimitReader(file, maxInspected))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fault.Usage.Errorf("cannot tell whether %q holds a measurement: %w; give --force to overwrite it", name, err)
	}
	text, err := io.ReadAll(io.LimitReader(next, maxInspected))
	if err != nil {
		return err
	}
	if hasAllLines(text, old) || !holdsMeasurement(old, text) {
		return nil
	}
	return fault.Usage.Errorf("%q holds a measurement, which this command would overwrite; name another file, or give --force", name)
}

// hasAllLines is true when a conversion is repeated, with the same files or with more.
func hasAllLines(text, old []byte) bool {
	missing := map[string]bool{}
	for line := range strings.Lines(string(old)) {
		missing[line] = true
	}
	for line := range bytes.Lines(text) {
		delete(missing, string(line))
	}
	return len(missing) == 0
}

// holdsMeasurement takes a conversion for a measurement where the format does not tell them apart.
func holdsMeasurement(old, text []byte) bool {
	decoded, err := input.Text(bytes.NewReader(old))
	if err != nil {
		return true
	}
	start, _ := io.ReadAll(io.LimitReader(decoded, maxInspected)) // memory cannot fail
	has := func(pattern string) bool { return matches(pattern, start) }
	switch {
	case has(`^\s*\{\s*"nodes": ?\[`): // a graph, whose nodes have times too
		return false
	case has(`^\s*\{`):
		return has(`"(time_us|busbw_gb_s|bus_bw)"|"measured_step_us": ?\d`) && !onlyDerived(start, text)
	case has(`^<!DOCTYPE html>`):
		return has(`<title>gocomm (benchmark|profile|check|plan)<`) && has(`<dt>backend</dt><dd>(mpi|nccl)<|\nrun: +backend `)
	case has(`^bytes,time_us,extrapolated\b`), has(`^.*,old_time_us,`): // the CSVs of predict and compare
		return false
	case has(`^# backend \w+ \(`), has(`^\w+: .*, backend \w+\n`), has(`\nrun: +backend `): // the tables of a run, a check and a plan
		return true
	case has(`^strategy,.*\n\w+,\w+,[\d.]+,\d`): // the CSV of plan --run
		return true
	}
	all, err := reader.ReadAny(bytes.NewReader(start))
	if err != nil { // it may be damaged, or cut off at maxInspected
		return has(`(?m)^#.* algbw .* busbw .*#wrong|^.*\b(busbw_gb_s|time_us)\b.*\n[^#]`)
	}
	return slices.ContainsFunc(all, func(saved results.Saved) bool { return len(saved.Results) > 0 || saved.HasPairs() })
}

// origin is what a JSON document says of where it comes from.
type origin struct {
	Kind, File, Started string
	Run                 *struct{} // of a plan
}

// onlyDerived reports whether all documents of old were computed from other files. A check counts as
// such if text is a new verdict on the same check.
func onlyDerived(old, text []byte) bool {
	var next origin
	_ = json.NewDecoder(bytes.NewReader(text)).Decode(&next) // no check, if it fails
	for decoder := json.NewDecoder(bytes.NewReader(old)); decoder.More(); {
		var doc origin
		if decoder.Decode(&doc) != nil {
			return false
		}
		computed := doc.Run == nil && slices.Contains([]string{"predict", "compare", "ideal", "topo", "plan"}, doc.Kind)
		judgedAgain := doc.Kind == results.CheckKind && doc == next
		if doc.File == "" && !computed && !judgedAgain {
			return false
		}
	}
	return true
}
