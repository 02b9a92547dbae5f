// Package pairs sums up measurements between hosts, for a report.
package pairs

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

const slowestShown = 10

// Speed is a pair's bandwidth, or -1 if it failed.
func Speed(p results.HostPair) float64 {
	if p.BusBW == nil {
		return -1
	}
	return *p.BusBW
}

func slowestFirst(a, b results.HostPair) int {
	if order := cmp.Compare(Speed(a), Speed(b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(*a.A, *b.A), cmp.Compare(*a.B, *b.B))
}

// Summary is a line about some pairs, and a table of the slowest, with its headings.
func Summary(all []results.HostPair) (line string, table [][]string) {
	var slowest []results.HostPair
	measured, failed := make([]float64, 0, len(all)), 0
	for _, p := range all {
		if p.IsDiagonal() {
			continue
		}
		if p.BusBW != nil {
			measured = append(measured, *p.BusBW)
		} else {
			failed++
		}
		if place, _ := slices.BinarySearchFunc(slowest, p, slowestFirst); place < slowestShown {
			slowest = slices.Insert(slowest, place, p)
			slowest = slowest[:min(len(slowest), slowestShown)]
		}
	}
	slices.Sort(measured)
	line = fmt.Sprintf("%s between hosts, %d failed", words.Count(len(measured)+failed, "measurement"), failed)
	if n := len(measured); n > 0 {
		line += fmt.Sprintf("; busbw from %s to %s GB/s, median %s",
			results.Rounded(measured[0]), results.Rounded(measured[n-1]), results.Rounded(measured[(n-1)/2]/2+measured[n/2]/2))
	}
	table = [][]string{{"from", "to", "busbw (GB/s)"}}
	for _, p := range slowest {
		busBW := "failed"
		if p.BusBW != nil {
			busBW = results.Rounded(*p.BusBW)
		}
		table = append(table, []string{*p.A, *p.B, busBW})
	}
	return line, table
}
