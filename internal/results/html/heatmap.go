package html

import (
	"encoding/json"
	"html/template"
	"maps"
	"slices"

	"gocomm/internal/results"
)

// maxHeatMapPairs is all pairs of 1,024 hosts. A browser would choke on a larger map.
const maxHeatMapPairs = 1 << 20

// heatMap is drawn by page.js on a canvas, since 512 hosts have a quarter of a million cells.
type heatMap struct {
	File, Summary, Caption string
	Slowest                [][]string
	// Data is empty if there are too many pairs to draw.
	Data template.JS
}

// group is a run of the map's hosts that are under one switch.
type group struct {
	Name  string `json:"name"`
	Hosts int    `json:"hosts"`
}

// newHeatMap keeps the slowest measurement of each pair. A row lists its cells as the distance from
// the one before, then the bandwidth, or -1 for a failure.
func newHeatMap(c *results.Check, file string) heatMap {
	m := heatMap{File: file}
	m.Summary, m.Slowest = c.PairSummary()
	if len(c.Pairs) > maxHeatMapPairs {
		return m
	}
	var leaves []leaf
	leaves, m.Caption = byLeaf(c)
	var hosts []string
	var rows []map[int]float64
	groups, index := make([]group, len(leaves)), map[string]int{}
	for i, l := range leaves {
		groups[i] = group{l.Switch, len(l.hosts)}
		for _, host := range l.hosts {
			index[c.Hosts[host].Name] = len(hosts)
			hosts, rows = append(hosts, c.Hosts[host].Name), append(rows, map[int]float64{})
		}
	}
	for _, pair := range c.Pairs {
		a, b := index[*pair.A], index[*pair.B]
		if earlier, seen := rows[a][b]; (!seen || pair.Speed() < earlier) && (pair.BusBW != nil || pair.Failed()) {
			rows[a][b] = pair.Speed()
		}
	}
	cells := make([][]float64, len(rows))
	for a, row := range rows {
		cells[a] = []float64{}
		previous := 0
		for _, b := range slices.Sorted(maps.Keys(row)) {
			cells[a], previous = append(cells[a], float64(b-previous), rounded(row[b])), b
		}
	}
	// Marshal takes all strings and finite numbers, and escapes what could end a script.
	data, _ := json.Marshal(map[string]any{"groups": groups, "hosts": hosts, "rows": cells})
	m.Data = template.JS(data)
	return m
}
