package reader

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"gocomm/internal/input/jsonfile"
	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
)

const (
	maxLocalRanks = 1024
	noResult      = "no result"
)

// ReadCheck reads a check's JSON, or a CSV of pairs, in order to diagnose it.
func ReadCheck(r io.Reader) (*results.Check, error) {
	all, err := ReadAny(r)
	switch {
	case err != nil:
		return nil, err
	case all[0].Check == nil:
		return nil, errors.New("this file holds a benchmark's results, which gocomm report and gocomm compare read. A check needs bandwidths between pairs of hosts: give the JSON of gocomm check, or a CSV with the columns host_a, host_b and busbw_gb_s")
	case len(all) > 1:
		return nil, fmt.Errorf("it has %d documents; keep one check in a file", len(all))
	}
	c := all[0].Check
	if c.Complete && len(c.Inspection)+len(c.Within)+len(c.Job) == 0 && !slices.ContainsFunc(c.Pairs, isMeasurement) {
		return nil, errors.New("nothing in it was measured between two different hosts")
	}
	for _, h := range c.Hosts {
		if h.Name == "" || strings.ContainsFunc(h.Name, func(r rune) bool { return r == ',' || unicode.IsSpace(r) || !unicode.IsGraphic(r) }) {
			return nil, fmt.Errorf("%.40q is not a host's name: it has a space, a comma or a control character", h.Name)
		}
	}
	return c, nil
}

// OnlyCheck returns a file's check, or nil if the file holds runs.
func OnlyCheck(all []results.Saved) (*results.Check, error) {
	if len(all) > 1 && slices.ContainsFunc(all, results.Saved.HasPairs) {
		return nil, fmt.Errorf("it holds a check among %d documents; give a file with only the check", len(all))
	}
	return all[0].Check, nil
}

// isMeasurement is false on the diagonal of a matrix. The CSV of a one-host check has such a row too, with a round.
func isMeasurement(p results.HostPair) bool { return !p.IsDiagonal() || p.Broken() || p.Round > 0 }

func readCheck(object jsonfile.Object, kind string) (*results.Check, error) {
	c := newCheck(kind)
	if err := object.Decode(c); err != nil {
		return nil, err
	}
	for i, p := range c.Pairs {
		if p.A == nil || p.B == nil || *p.A == "" || *p.B == "" {
			return nil, fmt.Errorf(`pair %d needs "host_a" and "host_b"`, i+1)
		}
	}
	if c.Hosts == nil {
		c.Hosts = hostsOf(c.Pairs)
	}
	c.Complete = c.Complete && c.Error == ""
	return c, validate(c)
}

func hostsOf(pairs []results.HostPair) (hosts []results.CheckHost) {
	seen := map[string]bool{}
	for _, p := range pairs {
		for _, name := range []string{*p.A, *p.B} {
			if !seen[name] {
				seen[name] = true
				hosts = append(hosts, results.CheckHost{Name: name})
			}
		}
	}
	return hosts
}

// ranksByHost has the number of ranks on each of a check's hosts.
type ranksByHost map[string]int

// validate makes sure of what diagnose and the writers take for granted.
func validate(c *results.Check) error {
	hosts := ranksByHost{}
	for i, h := range c.Hosts {
		if _, repeated := hosts[h.Name]; repeated {
			return fmt.Errorf("host %d: %.40q is listed twice", i+1, h.Name)
		}
		hosts[h.Name] = len(h.Ranks)
		for k, r := range h.Rails {
			if r.LocalRank < 0 || k > 0 && r.LocalRank <= h.Rails[k-1].LocalRank {
				return fmt.Errorf(`host %d: its "rails" are not in the order of their local ranks`, i+1)
			}
		}
	}
	switch {
	case len(c.Intervals) > 0 && (c.WorstInterval < 1 || c.WorstInterval > len(c.Intervals)):
		return errors.New(`"worst_interval" is not one of the "intervals"`)
	case c.Thresholds.Tolerance < 0 || c.Thresholds.Tolerance >= 100:
		return errors.New(`"tolerance_pct" is not a percentage below 100`)
	case c.Thresholds.Oversubscription != 0 && c.Thresholds.Oversubscription < 1:
		return errors.New(`"oversubscription" is below 1`)
	}
	for _, err := range []error{
		each("within_hosts", c.Within, func(w *results.WithinHost) error { return hosts.measurement(&w.Measurement, false, w.Host) }),
		each("gpu_pairs", c.GPUPairs, hosts.gpuPair),
		each("pairs", c.Pairs, hosts.pair),
		each("pairs_at_once", c.AtOnce, hosts.pair),
		each("job", c.Job, func(j *results.JobMeasurement) error { return hosts.measurement(&j.Measurement, true) }),
		each("intervals", c.Intervals, hosts.interval),
		each("inspection", c.Inspection, hosts.finding),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func each[T any](list string, entries []T, check func(*T) error) error {
	for i := range entries {
		if err := check(&entries[i]); err != nil {
			return fmt.Errorf("%s, entry %d: %w", list, i+1, err)
		}
	}
	return nil
}

func (h ranksByHost) listed(names ...string) error {
	for _, name := range names {
		if _, known := h[name]; !known {
			return fmt.Errorf(`%.40q is not among the "hosts"`, name)
		}
	}
	return nil
}

// measurement leaves it with a bandwidth above 0 or an error, and never both. If no bandwidth is
// needed, it may have neither.
func (h ranksByHost) measurement(m *results.Measurement, needsBandwidth bool, hosts ...string) error {
	if m.Details == nil {
		m.Details = new(results.Details)
	}
	if m.BusBW != nil && (*m.BusBW < 0 || *m.BusBW > sheet.MaxNumber) || m.Bytes < 0 || m.Wrong < 0 || m.Ideal != nil && m.Ideal.BusBW <= 0 {
		return errors.New("a number is out of range")
	}
	if m.Failed() || m.BusBW != nil && *m.BusBW == 0 {
		m.BusBW = nil
	}
	if needsBandwidth && m.BusBW == nil && !m.Failed() {
		details := *m.Details
		details.Error = noResult
		m.Details = &details
	}
	return h.listed(hosts...)
}

func (h ranksByHost) gpuPair(p *results.GPUPair) error {
	if err := h.measurement(&p.Measurement, true, p.Host); err != nil {
		return err
	}
	if p.A == p.B || min(p.A, p.B) < 0 || max(p.A, p.B) >= h[p.Host] {
		return errors.New("these are not two local ranks of the host")
	}
	return nil
}

func (h ranksByHost) pair(p *results.HostPair) error {
	if p.A == nil || p.B == nil {
		return errors.New(`it needs "host_a" and "host_b"`)
	}
	if p.LocalRank < 0 || p.LocalRank >= maxLocalRanks {
		return fmt.Errorf("the local rank is not from 0 to %d", maxLocalRanks-1)
	}
	return h.measurement(&p.Measurement, !p.IsDiagonal(), *p.A, *p.B)
}

func (h ranksByHost) interval(in *results.Interval) error {
	for _, s := range in.Suspects {
		if err := h.listed(s.Host); err != nil {
			return err
		}
	}
	return nil
}

func (h ranksByHost) finding(f *results.Finding) error {
	if !slices.Contains([]string{results.Error, results.Warning, results.Info}, f.Severity) {
		return fmt.Errorf("the severity %.40q is not error, warning or info", f.Severity)
	}
	return h.listed(f.Hosts...)
}
