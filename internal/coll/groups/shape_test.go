package groups

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryShapeDividesTheJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, each := rapid.IntRange(1, 12).Draw(t, "nodes"), rapid.IntRange(1, 8).Draw(t, "each")
		hosts := make(Hosts, nodes*each)
		for rank := range hosts {
			hosts[rank] = rank % nodes
		}
		shapes, _ := hosts.Shapes()
		if len(hosts) > 1 && !slices.Contains(shapes, Shape{len(hosts), nodes}) {
			t.Fatalf("%v lack the whole job", shapes)
		}
		for _, s := range shapes {
			layout := hosts.Fill(s)
			ranks := slices.Compact(slices.Sorted(slices.Values(slices.Concat(layout...))))
			if low, high := hosts.Span(layout); low != s.Nodes || high != s.Nodes || len(ranks) != len(hosts) || len(layout)*s.Ranks != len(hosts) {
				t.Fatalf("%v: %v", s, layout)
			}
		}
	})
}

func TestAShapeLeavesOutTheRanksThatDoNotFit(t *testing.T) {
	hosts := Hosts{0, 0, 0, 1, 2, 2}
	for shape, want := range map[Shape]string{{2, 1}: "[[0 1] [4 5]]", {2, 2}: "[[0 3]]", {4, 2}: "[[0 1 4 5]]", {4, 4}: "[]"} {
		if got := fmt.Sprint(hosts.Fill(shape)); got != want {
			t.Errorf("%v: got %s, want %s", shape, got, want)
		}
	}
	if _, err := hosts.Shapes(); err == nil {
		t.Error("unequal hosts have shapes")
	}
}
