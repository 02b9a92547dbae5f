package series

import (
	"strings"
	"testing"

	"gocomm/internal/results"
)

// sweep doubles the size from 1 MiB, at the given GB/s.
func sweep(spread float64, rates ...float64) (doc results.Document) {
	for i, rate := range rates {
		bytes := int64(1) << (20 + i)
		doc.Results = append(doc.Results, results.Row{Bytes: bytes, Time: float64(bytes) / rate / 1e3, Spread: &spread})
	}
	return doc
}

func TestFeatures(t *testing.T) {
	for _, c := range []struct {
		doc  results.Document
		want string
	}{
		{sweep(0, 10, 50, 90, 99, 100), ""},
		{sweep(0, 50), ""},
		{sweep(0, 10, 50, 20, 99, 100), "dips at 4 MiB, to 60% below both smaller and larger sizes"},
		{sweep(0, 100, 70, 50, 100, 100), "dips from 2 MiB to 4 MiB, to 50% below both smaller and larger sizes"},
		{sweep(30, 100, 70, 100, 100), ""},
		{sweep(0, 10, 20, 30), "stopped before its plateau: at 4 MiB, doubling the size still adds 50%; raise -e"},
		{sweep(0, 50, 100, 90, 40), "falls by 60% from its peak at 2 MiB to the last size, 8 MiB"},
	} {
		var got []string
		for _, f := range Of(c.doc)[0].Features() {
			got = append(got, f.Text)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestLaunchesMergeIntoAMedianAndARange(t *testing.T) {
	launch := func(time float64, samples ...float64) results.Document {
		return results.Document{Results: []results.Row{{Bytes: 8, Time: time, Samples: samples}}}
	}
	p := Of(launch(40), launch(10, 5, 10, 11), launch(20))[0].Points[0]
	if p.Time != 20 || p.Fastest != 5 || p.Slowest != 40 || p.Launches != 3 {
		t.Errorf("got %+v of %+v", p, p.Row)
	}
}
