package publish

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gocomm/internal/results"
)

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// gauges is Prometheus's text format. It has no timestamps, which node_exporter refuses.
type gauges struct{ bytes.Buffer }

// add writes one metric, whose samples are keyed by their labels.
func (g *gauges) add(name, help string, samples map[string]float64) {
	if len(samples) == 0 {
		return
	}
	name = "gocomm_check_" + name
	fmt.Fprintf(&g.Buffer, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name)
	for _, key := range slices.Sorted(maps.Keys(samples)) {
		fmt.Fprintf(&g.Buffer, "%s%s %s\n", name, key, strconv.FormatFloat(samples[key], 'f', -1, 64))
	}
}

// labels takes names and values in turn.
func labels(pairs ...string) string {
	var items []string
	for pair := range slices.Chunk(pairs, 2) {
		items = append(items, pair[0]+`="`+escapeLabel.Replace(pair[1])+`"`)
	}
	return "{" + strings.Join(items, ",") + "}"
}

// writePrometheus writes the gauges of a check that has been diagnosed.
func writePrometheus(w io.Writer, d results.Check, running bool) error {
	const bytesPerGB = 1e9
	verdicts, suspects, findings, typicals, hosts := map[string]float64{}, map[string]float64{}, map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, verdict := range []string{results.Healthy, results.Inconclusive, results.Unhealthy} {
		verdicts[labels("verdict", verdict)] = 0
	}
	verdicts[labels("verdict", d.Verdict)] = 1
	for _, h := range d.Hosts {
		suspects[labels("host", h.Name)] = 0
	}
	for _, s := range d.Suspects {
		suspects[labels("host", s.Host)] = 1
	}
	for _, f := range d.Findings {
		findings[labels("code", f.Code, "severity", f.Severity)]++
	}
	for _, f := range typicalBandwidths(d) {
		typicals[labels("scope", f.scope)] = f.value * bytesPerGB
	}
	causes := map[string]float64{}
	for _, c := range d.Causes {
		causes[labels("kind", c.Kind, "name", c.Name)]++
	}
	type end struct {
		host, direction string
		localRank       int
	}
	best := map[end]float64{}
	for _, p := range d.Pairs {
		if p.BusBW != nil && !p.IsDiagonal() {
			for _, e := range []end{{*p.A, "send", p.LocalRank}, {*p.B, "receive", p.LocalRank}} {
				best[e] = max(best[e], *p.BusBW)
			}
		}
	}
	for e, busBW := range best {
		hosts[labels("host", e.host, "local_rank", strconv.Itoa(e.localRank), "direction", e.direction)] = busBW * bytesPerGB
	}
	var g gauges
	g.add("healthy", "1 if the verdict is healthy.", map[string]float64{"": verdicts[labels("verdict", results.Healthy)]})
	g.add("verdict", "1 for the check's verdict.", verdicts)
	g.add("suspect", "1 for a host that the check names.", suspects)
	g.add("causes", "The number of faulty parts of a kind and name.", causes)
	g.add("findings", "The number of findings.", findings)
	g.add("busbw_bytes_per_second", "Bus bandwidth within a typical host, between good hosts, and of the whole job.", typicals)
	g.add("host_busbw_bytes_per_second", "A rank's best transfer to or from another host.", hosts)
	if !d.Started.IsZero() {
		g.add("start_time_seconds", "When the check began, in Unix time.", map[string]float64{"": float64(d.Started.Unix())})
	}
	g.add("update_time_seconds", "When this file was written, in Unix time.", map[string]float64{"": float64(time.Now().Unix())})
	isRunning := map[string]float64{"": 0}
	if running {
		isRunning[""] = 1
	}
	g.add("running", "1 until the check has ended. It stays 1 if the check was killed.", isRunning)
	_, err := g.WriteTo(w)
	return err
}
