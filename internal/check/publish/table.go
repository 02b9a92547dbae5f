package publish

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxPerCode is how many findings of one code the table shows.
const maxPerCode = 5

// lines keeps text from a file or a library on the line that it was given.
type lines struct{ strings.Builder }

func (l *lines) add(format string, args ...any) {
	l.WriteString(words.Printable(fmt.Sprintf(format, args...), math.MaxInt) + "\n")
}

func table(d results.Check) string {
	var text lines
	extent := words.Count(d.Nodes, "host")
	if d.Ranks > 0 {
		extent = fmt.Sprintf("%s on %s, backend %s", words.Count(d.Ranks, "rank"), extent, results.BackendTitle(d.Backend, d.Bootstrap))
	}
	text.add("%s: %s%s", d.Verdict, extent, transports(d))
	text.addSettings(d.Diagnosed)
	text.addCauses(d)
	if n := len(d.Intervals); n > 1 {
		text.add("  the worst of %d intervals is number %d, from %s", n, d.WorstInterval, d.Intervals[d.WorstInterval-1].Started.Format(time.TimeOnly))
	}
	for _, f := range typicalBandwidths(d) {
		text.add("  %-15s %s GB/s", f.title, results.Rounded(f.value))
	}
	categories := []string{results.Hardware, results.Fabric, results.Threshold, results.Configuration, results.Coverage}
	for _, category := range categories {
		text.addFindings(category, slices.DeleteFunc(slices.Clone(d.Findings), func(f results.Finding) bool { return f.Category != category }))
	}
	text.addFindings("other", slices.DeleteFunc(slices.Clone(d.Findings), func(f results.Finding) bool { return slices.Contains(categories, f.Category) }))
	if names := notExcluded(d); len(names) > 0 {
		text.add("exclude these by hand, since SLURM would not take their names literally: %s", words.List(names))
	}
	table := words.Wrap(text.String(), words.Width)
	if d.Exclude != "" { // scripts take this line whole
		table += "exclude: " + words.Printable(d.Exclude, math.MaxInt) + "\n"
	}
	return table
}

// addSettings names the settings that can imitate bad hardware, before any part is blamed.
func (l *lines) addSettings(d results.Diagnosed) {
	settings := d.SettingsToRuleOut()
	for _, i := range settings[:min(len(settings), maxPerCode)] {
		l.add("rule out first: %s", d.Findings[i].Message)
	}
}

// addCauses gives each a line. The findings below have the evidence.
func (l *lines) addCauses(d results.Check) {
	const maxCauses = 20
	for _, c := range d.Causes[:min(len(d.Causes), maxCauses)] {
		l.add("cause: %s", c.Title(len(d.Hosts)))
	}
	if more := len(d.Causes) - maxCauses; more > 0 {
		l.add("and %s; --format json has them all", words.Count(more, "more cause"))
	}
}

func notExcluded(d results.Check) (names []string) {
	excluded := slices.Sorted(strings.SplitSeq(d.Exclude, ","))
	for _, s := range d.Suspects {
		if _, found := slices.BinarySearch(excluded, s.Host); !found {
			names = append(names, s.Host)
		}
	}
	return names
}

func transports(d results.Check) string {
	seen := map[string]bool{}
	for _, h := range d.Hosts {
		if h.GPUDirect != nil && *h.GPUDirect {
			seen[h.Transport+" with GPUDirect RDMA"] = true
		} else if h.Transport != "" {
			seen[h.Transport+" without GPUDirect RDMA"] = true
		}
	}
	if len(seen) == 0 {
		return ""
	}
	return ", over " + strings.Join(slices.Sorted(maps.Keys(seen)), " and ")
}

type bandwidth struct {
	title, scope string
	value        float64
}

func typicalBandwidths(d results.Check) (known []bandwidth) {
	add := func(title, scope string, value *float64) {
		if value != nil {
			known = append(known, bandwidth{title, scope, *value})
		}
	}
	add("within a host", "host", d.Typical.Host)
	add("between hosts", "pair", d.Typical.Pair)
	add("the whole job", "job", d.Typical.Job)
	return known
}

// addFindings gives a next step once for each run of findings that share it.
func (l *lines) addFindings(category string, findings []results.Finding) {
	if len(findings) == 0 {
		return
	}
	l.add("%s:", category)
	var codes []string
	alike := map[string][]results.Finding{}
	for _, f := range findings {
		if alike[f.Code] == nil {
			codes = append(codes, f.Code)
		}
		alike[f.Code] = append(alike[f.Code], f)
	}
	for _, code := range codes {
		shown := alike[code][:min(len(alike[code]), maxPerCode)]
		for i, f := range shown {
			l.add("  %s: %s", f.Severity, f.Message)
			last := i == len(shown)-1
			if more := len(alike[code]) - len(shown); last && more > 0 {
				l.add("  and %d more like these; --format json has them all", more)
			}
			if last || shown[i+1].NextStep != f.NextStep {
				l.add("    next: %s", f.NextStep)
			}
		}
	}
}
