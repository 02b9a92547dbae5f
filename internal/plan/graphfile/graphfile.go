// Package graphfile reads and writes the JSON form of a graph, which docs/plan.md describes.
package graphfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"gocomm/internal/input/jsonfile"
	"gocomm/prefetch"
)

// MaxNodes bounds a plan's time and memory.
const MaxNodes = 1_000_000

// maxBytes leaves room for MaxNodes with long names.
const maxBytes = 256 << 20

// ErrTooManyNodes is the error beyond MaxNodes.
var ErrTooManyNodes = errors.New("the graph has more than a million nodes")

// node has sizes as floats, since programs write 4096.0 and 1e9.
type node struct {
	Name  string        `json:"name"`
	Kind  prefetch.Kind `json:"kind"`
	Bytes *float64      `json:"bytes,omitempty"`
	Peak  *float64      `json:"peak_bytes"`
	Time  float64       `json:"time_us,omitempty"`
}

// Read reads a graph. An error names the node or the line, and leaves the file to the caller.
func Read(r io.Reader) (*prefetch.Graph, error) {
	file, err := jsonfile.Read(r, maxBytes)
	if err != nil {
		return nil, err
	}
	// The nodes are decoded one by one, to name the one at fault and to stop at too many.
	decoder := json.NewDecoder(bytes.NewReader(file.Text))
	if !enterNodes(decoder) {
		return nil, errors.New(`this is not a graph: it has no list of "nodes"`)
	}
	var nodes []prefetch.Node
	var peak int64
	for decoder.More() {
		if len(nodes) == MaxNodes {
			return nil, ErrTooManyNodes
		}
		var written node
		var next prefetch.Node
		err := jsonfile.Explain(decoder.Decode(&written))
		if err == nil {
			next, err = written.resolve(peak)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d, node %d (%.60q): %w", file.LineAt(decoder.InputOffset()), len(nodes)+1, written.Name, err)
		}
		nodes, peak = append(nodes, next), next.Peak
	}
	return prefetch.NewGraph(nodes)
}

// enterNodes moves into the list of nodes. The JSON is well formed, so no step can fail.
func enterNodes(decoder *json.Decoder) bool {
	_, _ = decoder.Token()
	for decoder.More() {
		if key, _ := decoder.Token(); key == "nodes" {
			opening, _ := decoder.Token()
			return opening == json.Delim('[')
		}
		_ = decoder.Decode(new(json.RawMessage))
	}
	return false
}

func isCall(kind prefetch.Kind) bool {
	return kind == prefetch.AllGather || kind == prefetch.ReduceScatter
}

func (n node) resolve(previousPeak int64) (prefetch.Node, error) {
	if isCall(n.Kind) && n.Bytes == nil {
		return prefetch.Node{}, fmt.Errorf(`its size is missing: each %s needs "bytes"`, n.Kind)
	}
	size, err := wholeBytes("bytes", n.Bytes, 0)
	if err != nil {
		return prefetch.Node{}, err
	}
	peak, err := wholeBytes("peak_bytes", n.Peak, previousPeak)
	return prefetch.Node{Name: n.Name, Kind: n.Kind, Bytes: size, Time: n.Time, Peak: peak}, err
}

func wholeBytes(field string, value *float64, absent int64) (int64, error) {
	switch {
	case value == nil:
		return absent, nil
	case *value < 0:
		return 0, fmt.Errorf("%q is negative: %v", field, *value)
	case *value > 1<<50 || *value != math.Trunc(*value):
		return 0, fmt.Errorf("%q is %v, not a whole number up to 2^50", field, *value)
	}
	return int64(*value), nil
}

// Text returns a graph as Read takes it, with a node on each line.
func Text(graph *prefetch.Graph) []byte {
	text, separator := []byte(`{"nodes":[`), "\n"
	for _, n := range graph.Nodes() {
		size, peak := float64(n.Bytes), float64(n.Peak)
		written := node{Name: n.Name, Kind: n.Kind, Peak: &peak, Time: n.Time}
		if isCall(n.Kind) || n.Bytes != 0 {
			written.Bytes = &size
		}
		line, _ := json.Marshal(written) // a graph's numbers are finite
		text, separator = append(append(text, separator...), line...), ",\n"
	}
	return append(text, "\n]}\n"...)
}
