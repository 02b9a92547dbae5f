package matrix

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASkewGrowsWithTheDistance(t *testing.T) {
	for skew, want := range map[float64][]int64{0: {240, 240, 240, 240}, 0.5: {352, 112, 192, 272}, 1: {480, 0, 160, 320}} {
		var got []int64
		for to := range 4 {
			got = append(got, Skewed(4, 960, skew).Elements(1, to, 1))
		}
		if !slices.Equal(got, want) {
			t.Errorf("skew %v: rank 1 sends %v, want %v", skew, got, want)
		}
	}
}

func TestASkewKeepsEveryRankWithinItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks, bytes := rapid.IntRange(1, 40).Draw(t, "ranks"), rapid.Int64Range(0, 1<<40).Draw(t, "bytes")
		m := Skewed(ranks, bytes, rapid.Float64Range(0, 1).Draw(t, "skew"))
		sent, received := m.Totals(rapid.IntRange(0, ranks-1).Draw(t, "rank"), 1)
		if sent != received || sent != m.Busiest(1) || sent > bytes || sent < bytes-16*int64(ranks) {
			t.Fatalf("sends %d and receives %d", sent, received)
		}
	})
}

func TestTheBusiestRankMayBeAReceiver(t *testing.T) {
	if got := (Matrix{Rows: [][]int64{{0, 0, 8}, {4, 0, 5}, {0, 0, 1}}}).Busiest(4); got != 2+2+1 {
		t.Errorf("%d elements", got)
	}
}
