package ideal

import (
	"fmt"
	"math"
	"strconv"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

type explanation struct {
	results.Kind
	Routine    string   `json:"routine"`
	Ranks      int      `json:"ranks"`
	Nodes      int      `json:"nodes"`
	Ideal      *float64 `json:"ideal_gb_s"`
	Limit      *string  `json:"limit"`
	IntraLimit *float64 `json:"intra_limit_gb_s"`
	InterLimit *float64 `json:"inter_limit_gb_s"`
	Reason     string   `json:"reason,omitempty"`
}

// Explain gives the ideal of a described cluster, and says which link sets it.
func Explain(r routine.Routine, c bw.Cluster) results.Answer {
	e := explanation{Kind: results.NewKind("ideal"), Routine: r.String(), Ranks: c.Ranks, Nodes: c.Nodes}
	table := fmt.Sprintf("%s on %s over %s\n", r, words.Count(c.Ranks, "rank"), words.Count(c.Nodes, "node"))
	var limit string
	if limits, err := c.Limits(r.String()); err != nil {
		e.Reason = err.Error()
		table += fmt.Sprintf("ideal bus bandwidth: n/a, since %s\n", e.Reason)
	} else {
		limit = limitOf(limits)
		e.Ideal, e.Limit, e.IntraLimit, e.InterLimit = finite(limits.Ideal()), &limit, finite(limits.Intra), finite(limits.Inter)
		table += fmt.Sprintf("ideal bus bandwidth: %s GB/s, limited by the %s link\n", results.Rounded(*e.Ideal), limit) +
			allows(intraNode, c.Intra, "GPU", e.IntraLimit) + allows(interNode, c.Inter, "node", e.InterLimit)
	}
	return results.Answer{Table: table, JSON: e, CSV: [][]string{
		{"routine", "ranks", "nodes", "ideal_gb_s", "limit", "intra_limit_gb_s", "inter_limit_gb_s", "reason"},
		{e.Routine, strconv.Itoa(c.Ranks), strconv.Itoa(c.Nodes), results.Cell(e.Ideal), limit, results.Cell(e.IntraLimit), results.Cell(e.InterLimit), e.Reason},
	}}
}

const (
	intraNode = "intra-node"
	interNode = "inter-node"
)

func limitOf(l bw.Limits) string {
	if l.Inter < l.Intra {
		return interNode
	}
	return intraNode
}

func allows(link string, gbps float64, per string, limit *float64) string {
	if limit == nil {
		return ""
	}
	return fmt.Sprintf("  %s, at %g GB/s per %s, allows %s GB/s\n", link, gbps, per, results.Rounded(*limit))
}

func finite(value float64) *float64 {
	if math.IsInf(value, 0) {
		return nil
	}
	return &value
}
