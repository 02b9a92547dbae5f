package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
)

// WriteJSON streams the pairs after the other fields. There may be millions, and encoding/json cannot
// stream: it would hold all their text in memory, and take three times as long.
func (c Check) WriteJSON(w io.Writer) error {
	pairs := c.Pairs
	c.Inspection, c.Intervals, c.Hosts = orEmpty(c.Inspection), orEmpty(c.Intervals), orEmpty(c.Hosts)
	c.Within, c.GPUPairs, c.Job, c.Pairs = orEmpty(c.Within), orEmpty(c.GPUPairs), orEmpty(c.Job), []HostPair{}
	head, err := json.Marshal(c)
	if err != nil {
		return err
	}
	const end = "]}" // the pairs are the last field
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte(end))) // Flush reports any error
	names, details := encodings[string]{}, encodings[Details]{}
	for i, p := range pairs {
		text := out.AvailableBuffer()
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, `{"host_a":`...), names.of(p.A)...)
		text = append(append(text, `,"host_b":`...), names.of(p.B)...)
		text = strconv.AppendInt(append(text, `,"local_rank":`...), int64(p.LocalRank), 10)
		text = append(text, `,"busbw_gb_s":`...)
		if p.BusBW != nil {
			text = strconv.AppendFloat(text, *p.BusBW, 'f', -1, 64)
		} else {
			text = append(text, "null"...)
		}
		text = strconv.AppendInt(append(text, `,"round":`...), int64(p.Round), 10)
		_, _ = out.Write(append(append(text, ','), details.of(p.Details)[len("{"):]...))
	}
	_, _ = out.WriteString(end + "\n")
	return out.Flush()
}

// encodings holds the JSON of values that many pairs share.
type encodings[T any] map[*T][]byte

func (e encodings[T]) of(value *T) []byte {
	const maxHeld = 1 << 18
	if len(e) > maxHeld {
		clear(e)
	}
	text := e[value]
	if text == nil {
		text, _ = json.Marshal(value) // strings and finite numbers always have a JSON form
		e[value] = text
	}
	return text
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
	line, record, out := csvLines(), make([]string, len(header)), bufio.NewWriter(w)
	_, _ = out.Write(line(header)) // Flush reports any error
	write := func(cells []string, finding ...string) {
		clear(record)
		copy(record, slices.Concat(cells, tolerance, finding))
		_, _ = out.Write(line(record))
	}
	for _, c := range checks {
		for _, p := range c.pairRows() {
			write([]string{*p.A, *p.B, Cell(p.BusBW), strconv.Itoa(p.Round), strconv.Itoa(p.LocalRank), strconv.FormatInt(p.Wrong, 10), p.Error})
		}
		c.eachFindingRow(func(host string, f Finding) {
			write([]string{host, host, "", "", "", "", ""}, f.Code, f.Severity, f.Category, f.Message, f.NextStep)
		})
	}
	return out.Flush()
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
