package groups

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRules(t *testing.T) {
	blocked, cyclic := Hosts{0, 0, 0, 0, 1, 1, 1, 1}, Hosts{0, 1, 0, 1, 0, 1}
	for _, c := range []struct {
		Rule
		hosts Hosts
		want  string
	}{
		{Rule{}, cyclic, "[[0 1 2 3 4 5]]"},
		{Rule{Size: 4}, blocked, "[[0 1 2 3] [4 5 6 7]]"},
		{Rule{Stride: 4}, blocked, "[[0 4] [1 5] [2 6] [3 7]]"},
		{Rule{Size: 2, Stride: 2}, blocked, "[[0 2] [1 3] [4 6] [5 7]]"},
		{Rule{By: ByNode}, cyclic, "[[0 2 4] [1 3 5]]"},
		{Rule{By: ByRail}, cyclic, "[[0 1] [2 3] [4 5]]"},
		{Rule{Size: 3}, blocked, "--group-size 3 does not divide the job's 8 ranks"},
		{Rule{Stride: 16}, blocked, "--group-stride 16 does not divide"},
		{Rule{Size: 4, Stride: 4}, blocked, "--group-size 4 times --group-stride 4"},
		{Rule{By: ByRail}, Hosts{0, 0, 1}, "the same number of ranks"},
	} {
		if got := fmt.Sprint(c.Apply(c.hosts)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSpreadTakesTheNearestSpanThatFits(t *testing.T) {
	four := Hosts{0, 0, 1, 1, 2, 2, 3, 3}
	for want, got := range map[string]Layout{
		"[[0 2 4 6] [1 3 5 7]]": four.Spread(4, 16), "[[0 1 2 3] [4 5 6 7]]": four.Spread(4, 1),
		"[[0 2] [1 3] [4 6] [5 7]]": four.Spread(2, 2), "[[0 2] [1 3]]": Hosts{0, 0, 0, 1}.Spread(2, 2),
		"[[0 2] [1 4] [3 5]]": Hosts{0, 0, 1, 1, 2, 2}.Spread(2, 2),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestSpreadPartitionsTheJobOverTheHostsAskedFor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(1, 4)
		span, perHost := small.Draw(t, "span"), small.Draw(t, "per host")
		count, local := span+rapid.IntRange(0, 5).Draw(t, "more hosts"), span*perHost*small.Draw(t, "shares")
		var hosts Hosts
		for rank := range count * local {
			hosts = append(hosts, rank%count)
		}
		hosts = rapid.Permutation(hosts).Draw(t, "hosts")
		layout := hosts.Spread(span*perHost, span)
		if fewest, most := hosts.Span(layout); fewest != span || most != span || len(slices.Concat(layout...)) != len(hosts) {
			t.Fatalf("%v spans %d to %d hosts", layout, fewest, most)
		}
		for rank := range hosts {
			if group, place := layout.Find(rank); layout[group][place] != rank || len(layout[group]) != span*perHost {
				t.Fatalf("rank %d in %v", rank, layout)
			}
		}
	})
}
