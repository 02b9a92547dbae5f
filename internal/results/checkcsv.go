package results

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/topo/fabric"
)

// LocationColumn is a pair of columns in a check's CSV: Name+"_a" for host_a, and Name+"_b" for host_b.
type LocationColumn struct {
	Name string
	// Field returns where the value is kept.
	Field func(*fabric.Location, *fabric.Rail) *string
}

// LocationColumns say where the two ends of a transfer are.
var LocationColumns = []LocationColumn{
	{"switch", func(_ *fabric.Location, r *fabric.Rail) *string { return &r.Switch }},
	{"spine", func(_ *fabric.Location, r *fabric.Rail) *string { return &r.Spine }},
	{"domain", func(l *fabric.Location, _ *fabric.Rail) *string { return &l.Domain }},
	{"nic", func(_ *fabric.Location, r *fabric.Rail) *string { return &r.NIC }},
	{"gpu", func(_ *fabric.Location, r *fabric.Rail) *string { return &r.GPU }},
	{"via", func(_ *fabric.Location, r *fabric.Rail) *string { return &r.Via }},
}

func (c LocationColumn) knownOf(h CheckHost) bool {
	known := func(r fabric.Rail) bool { return *c.Field(&h.Location, &r) != "" }
	return known(fabric.Rail{Leaf: h.Leaf}) || slices.ContainsFunc(h.Rails, known)
}

// WriteCheckCSV writes the transfers between hosts of checks that have been diagnosed. So that reading it
// back gives the same verdict and causes, the findings that do not follow from the transfers get rows too.
func WriteCheckCSV(w io.Writer, checks ...Check) error {
	header := []string{"host_a", "host_b", "busbw_gb_s", "round", "local_rank", "wrong", "error"}
	var thresholds []string
	if percent := checks[0].Thresholds.Tolerance; percent != DefaultTolerance {
		header, thresholds = append(header, "tolerance_pct"), append(thresholds, Cell(&percent))
	}
	if ratio := checks[0].Thresholds.Oversubscription; ratio > 0 {
		header, thresholds = append(header, "oversubscription"), append(thresholds, Cell(&ratio))
	}
	if checks[0].Thresholds.Strict {
		header, thresholds = append(header, "strict"), append(thresholds, "true")
	}
	var located []LocationColumn
	for _, column := range LocationColumns {
		if slices.ContainsFunc(checks, func(c Check) bool { return slices.ContainsFunc(c.Hosts, column.knownOf) }) {
			header, located = append(header, column.Name+"_a", column.Name+"_b"), append(located, column)
		}
	}
	if slices.ContainsFunc(checks, func(c Check) bool { return len(c.BeyondPairs) > 0 }) {
		header = append(header, "finding", "severity", "category", "message", "next_step", "part_kind", "part_name", "part_local_ranks")
	}
	line, record, out := csvLines(), make([]string, len(header)), bufio.NewWriter(w)
	_, _ = out.Write(line(header)) // Flush reports any error
	write := func(cells, locations []string, finding ...string) {
		clear(record)
		copy(record, slices.Concat(cells, thresholds, locations, finding))
		_, _ = out.Write(line(record))
	}
	for _, c := range checks {
		locations := c.locationCells(located)
		for _, p := range c.pairRows() {
			cells := []string{*p.A, *p.B, Cell(p.BusBW), strconv.Itoa(p.Round), strconv.Itoa(p.LocalRank), strconv.FormatInt(p.Wrong, 10), p.Error}
			write(cells, locations(*p.A, *p.B, p.LocalRank))
		}
		c.eachFindingRow(func(host string, f Finding) {
			write([]string{host, host, "", "", "", "", ""}, locations(host, host, 0),
				f.Code, f.Severity, f.Category, f.Message, f.NextStep, f.Part.Kind, f.Part.Name, strings.Trim(fmt.Sprint(f.Part.LocalRanks), "[]"))
		})
	}
	return out.Flush()
}

// locationCells returns what fills some columns for two hosts.
func (c Check) locationCells(columns []LocationColumn) func(a, b string, local int) []string {
	byName := map[string]*fabric.Location{"": {}}
	for i, h := range c.Hosts {
		byName[h.Name] = &c.Hosts[i].Location
	}
	return func(a, b string, local int) (cells []string) {
		for _, column := range columns {
			for _, host := range []*fabric.Location{byName[a], byName[b]} {
				rail := host.Rail(local)
				cells = append(cells, *column.Field(host, &rail))
			}
		}
		return cells
	}
}

// pairRows pairs the host of a one-host check with itself, since it has no transfers between hosts.
func (c Check) pairRows() []HostPair {
	if len(c.Pairs) > 0 || len(c.Hosts) != 1 || c.Typical.Host == nil {
		return c.Pairs
	}
	name := &c.Hosts[0].Name
	return []HostPair{{A: name, B: name, Measurement: Measurement{BusBW: c.Typical.Host, Round: 1, Details: new(Details)}}}
}

// eachFindingRow leaves out a host that is no suspect, where reading its row would make it one.
func (c Check) eachFindingRow(write func(host string, f Finding)) {
	suspects, listed := map[string]bool{}, map[string]bool{}
	for _, s := range c.Suspects {
		suspects[s.Host] = true
	}
	for _, h := range c.Hosts {
		listed[h.Name] = true
	}
	for _, f := range c.BeyondPairs {
		makesSuspects := f.Severity == Error && f.BlamesHosts() && !f.OnAllOf(c.Hosts)
		hosts := slices.DeleteFunc(slices.Clone(f.Hosts), func(host string) bool { return !listed[host] || makesSuspects && !suspects[host] })
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			write(host, f)
		}
	}
}
