package graphfile

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"gocomm/prefetch"
)

const sample = `{"note": {"nodes": 1}, "nodes": [
{"name": "x", "kind": "input"},
{"name": "wé", "kind": "allgather", "bytes": 1e9, "peak_bytes": 4096.0},
{"name": "op", "kind": "compute", "time_us": 2.5, "peak_bytes": null, "uses": ["wé"]},
{"name": "empty", "kind": "allgather", "bytes": 0, "peak_bytes": 0}
]}`

func TestAGraphReadsAlikeInEveryEncoding(t *testing.T) {
	want := []prefetch.Node{
		{Name: "x", Kind: prefetch.Input},
		{Name: "wé", Kind: prefetch.AllGather, Bytes: 1e9, Peak: 4096},
		{Name: "op", Kind: prefetch.Compute, Time: 2.5, Peak: 4096},
		{Name: "empty", Kind: prefetch.AllGather},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff\n" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16} {
		graph, err := Read(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, graph.Nodes()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRefusalsNameTheNodeOrLine(t *testing.T) {
	changed := func(old, text string) string { return strings.Replace(sample, old, text, 1) }
	for want, text := range map[string]string{
		`line 3, node 2 ("wé"): its size is missing`:          changed(`"bytes": 1e9,`, ""),
		`node 2 ("wé"): "bytes" is negative`:                  changed("1e9", "-1"),
		`"bytes" is 1.5, not a whole number`:                  changed("1e9", "1.5"),
		`"peak_bytes" is 1e+30`:                               changed("4096.0", "1e30"),
		`node 2 ("wé"): "bytes" is a JSON string, but must`:   changed("1e9", `"1G"`),
		`node 3 ("x"): duplicate name`:                        changed(`"op"`, `"x"`),
		`node 3 ("op"): a late input`:                         changed("compute", "input"),
		`node 3 ("op"): unknown kind "matmul"`:                changed("compute", "matmul"),
		`line 4: not valid JSON`:                              changed("2.5", "NaN"),
		`line 5: the JSON is cut short`:                       strings.TrimSuffix(sample, "]}"),
		`line 7: a second JSON object`:                        sample + "\n" + sample,
		`line 6: something follows`:                           sample + ",",
		`node 1 (""): it is a JSON number, but must be an ob`: `{"nodes": [1]}`,
		`no list of "nodes"`:                                  `{"nodes": {}}`,
		`does not start with {`:                               "bytes,time_us\n",
		`the file is empty`:                                   "",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMoreThanAMillionNodesAreRefused(t *testing.T) {
	for nodes, refused := range map[int]bool{MaxNodes: false, MaxNodes + 1: true} {
		_, err := Read(strings.NewReader(`{"nodes":[{}` + strings.Repeat(",{}", nodes-1) + "]}"))
		if errors.Is(err, ErrTooManyNodes) != refused {
			t.Errorf("%d nodes: %v", nodes, err)
		}
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(sample)
	f.Add(`{"nodes":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		graph, err := Read(strings.NewReader(text))
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("more than a line: %v", err)
			}
			return
		}
		again, err := Read(bytes.NewReader(Text(graph)))
		if err != nil || !cmp.Equal(graph.Nodes(), again.Nodes()) {
			t.Fatalf("%v in:\n%s", err, Text(graph))
		}
	})
}
