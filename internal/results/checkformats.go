package results

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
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
