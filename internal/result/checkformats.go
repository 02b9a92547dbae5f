package result

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
)

// WriteJSON writes the pairs a few at a time, since encoding/json would hold millions of them in memory.
func (c Check) WriteJSON(w io.Writer) error {
	const batch = 4096
	pairs := c.Pairs
	c.Inspection, c.Intervals, c.Hosts = orEmpty(c.Inspection), orEmpty(c.Intervals), orEmpty(c.Hosts)
	c.Within, c.GPUPairs, c.Job, c.Pairs = orEmpty(c.Within), orEmpty(c.GPUPairs), orEmpty(c.Job), []HostPair{}
	head, err := json.Marshal(c)
	if err != nil {
		return err
	}
	const end = "]}" // the pairs are the last field
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte(end))) // Flush reports any error
	separator := ""
	for some := range slices.Chunk(pairs, batch) {
		list, err := json.Marshal(some)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		_, _ = out.Write(list[1 : len(list)-1])
		separator = ","
	}
	_, _ = out.WriteString(end + "\n")
	return out.Flush()
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// WriteCheckCSV writes the transfers between hosts of checks that have been diagnosed. So that reading
// it back gives the same verdict, the findings that do not follow from the transfers get rows too.
func WriteCheckCSV(w io.Writer, checks ...Check) error {
	header := []string{"host_a", "host_b", "busbw_gb_s", "round", "local_rank", "wrong", "error"}
	var tolerance []string
	if percent := checks[0].Thresholds.Tolerance; percent != DefaultTolerance {
		header, tolerance = append(header, "tolerance_pct"), []string{Cell(&percent)}
	}
	if slices.ContainsFunc(checks, func(c Check) bool { return len(c.BeyondPairs) > 0 }) {
		header = append(header, "finding", "severity", "category", "message", "next_step")
	}
	out := csv.NewWriter(w)
	err := out.Write(header)
	record := make([]string, len(header))
	write := func(cells []string, finding ...string) {
		clear(record)
		for i, cell := range slices.Concat(cells, tolerance, finding) {
			record[i] = inert(cell)
		}
		if err == nil {
			err = out.Write(record)
		}
	}
	for _, c := range checks {
		for _, p := range c.pairRows() {
			write([]string{*p.A, *p.B, Cell(p.BusBW), strconv.Itoa(p.Round), strconv.Itoa(p.LocalRank), strconv.FormatInt(p.Wrong, 10), p.Error})
		}
		c.eachFindingRow(func(host string, f Finding) {
			write([]string{host, host, "", "", "", "", ""}, f.Code, f.Severity, f.Category, f.Message, f.NextStep)
		})
	}
	out.Flush()
	return errors.Join(err, out.Error())
}

// pairRows pairs the host of a one-host check with itself, since it has no transfers between hosts.
func (c Check) pairRows() []HostPair {
	if len(c.Pairs) > 0 || len(c.Hosts) != 1 || c.Typical.Host == nil {
		return c.Pairs
	}
	name := &c.Hosts[0].Name
	return []HostPair{{A: name, B: name, Measurement: Measurement{BusBW: c.Typical.Host, Round: 1, Details: new(Details)}}}
}

// eachFindingRow names the hosts of an error only if they are suspects, which reading the row makes them.
func (c Check) eachFindingRow(write func(host string, f Finding)) {
	suspects := map[string]bool{}
	for _, s := range c.Suspects {
		suspects[s.Host] = true
	}
	for _, f := range c.BeyondPairs {
		hosts := slices.DeleteFunc(slices.Clone(f.Hosts), func(host string) bool { return f.Severity == Error && !suspects[host] })
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			write(host, f)
		}
	}
}
