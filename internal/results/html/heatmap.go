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
	File, Summary string
	Slowest       [][]string
	// Data is empty if there are too many pairs to draw.
	Data template.JS
}

// newHeatMap keeps the slowest measurement of each pair. A row lists its cells as the distance from
// the one before, then the bandwidth, or -1 for a failure.
func newHeatMap(c *results.Check, file string) heatMap {
	m := heatMap{File: file}
	m.Summary, m.Slowest = c.PairSummary()
	if len(c.Pairs) > maxHeatMapPairs {
		return m
	}
	hosts, rows, index := make([]string, len(c.Hosts)), make([]map[int]float64, len(c.Hosts)), map[string]int{}
	for i, host := range c.Hosts {
		hosts[i], rows[i], index[host.Name] = host.Name, map[int]float64{}, i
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
	data, _ := json.Marshal(map[string]any{"hosts": hosts, "rows": cells})
	m.Data = template.JS(data)
	return m
}
