package results

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/results/stats"
	"gocomm/internal/words"
)

const slowestShown = 10

// Speed is a pair's bandwidth, or -1 if it failed.
func (p HostPair) Speed() float64 {
	if p.BusBW == nil {
		return -1
	}
	return *p.BusBW
}

func slowestFirst(a, b HostPair) int {
	if order := cmp.Compare(a.Speed(), b.Speed()); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(*a.A, *b.A), cmp.Compare(*a.B, *b.B))
}

// insertOnce keeps only the slowest measurement between two hosts, which is the one that a finding quotes.
func insertOnce(slowest []HostPair, place int, p HostPair) []HostPair {
	sameHosts := func(q HostPair) bool { return *q.A == *p.A && *q.B == *p.B || *q.A == *p.B && *q.B == *p.A }
	if slices.ContainsFunc(slowest[:place], sameHosts) {
		return slowest
	}
	slowest = slices.Insert(slices.DeleteFunc(slowest, sameHosts), place, p)
	return slowest[:min(len(slowest), slowestShown)]
}

// PairSummary returns a line about the pairs, and a table of the slowest links, with its headings.
func (m Measurements) PairSummary() (line string, table [][]string) {
	var slowest []HostPair
	measured, failed := make([]float64, 0, len(m.Pairs)), 0
	for _, p := range m.Pairs {
		if p.IsDiagonal() {
			continue
		}
		if p.BusBW != nil {
			measured = append(measured, *p.BusBW)
		} else {
			failed++
		}
		if place, _ := slices.BinarySearchFunc(slowest, p, slowestFirst); place < slowestShown {
			slowest = insertOnce(slowest, place, p)
		}
	}
	line = fmt.Sprintf("%s between hosts, %d failed", words.Count(len(measured)+failed, "measurement"), failed)
	if len(measured) > 0 {
		line += fmt.Sprintf("; busbw from %s to %s GB/s, median %s",
			Rounded(slices.Min(measured)), Rounded(slices.Max(measured)), Rounded(stats.Median(measured)))
	}
	table = [][]string{{"from", "to", "busbw (GB/s)"}}
	for _, p := range slowest {
		table = append(table, []string{*p.A, *p.B, orElse(p.BusBW, "failed", Rounded)})
	}
	return line, table
}
