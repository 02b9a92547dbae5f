package predict

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// IdealDocument is the output of gocomm ideal.
type IdealDocument struct {
	results.Kind
	Routine    string   `json:"routine"`
	Ranks      int      `json:"ranks"`
	Nodes      int      `json:"nodes"`
	Ideal      *float64 `json:"ideal_gb_s"`
	Limit      *string  `json:"limit"`
	IntraLimit *float64 `json:"intra_limit_gb_s"`
	InterLimit *float64 `json:"inter_limit_gb_s"`
	// Ring is the most that NCCL's ring allows, where that is below the ideal.
	Ring   *float64 `json:"ring_gb_s,omitempty"`
	Reason string   `json:"reason,omitempty"`

	cluster bw.Cluster
}

const intraNode, interNode = "intra-node", "inter-node"

// Ideal gives the ideal bus bandwidth of a described cluster, and says which link sets it.
func Ideal(r routine.Routine, c bw.Cluster) IdealDocument {
	d := IdealDocument{Kind: results.NewKind("ideal"), Routine: r.String(), Ranks: c.Ranks, Nodes: c.Nodes, cluster: c}
	limits, err := c.Limits(r.String())
	if err != nil {
		d.Reason = err.Error()
		return d
	}
	d.Ideal, d.IntraLimit, d.InterLimit = finite(limits.Ideal()), finite(limits.Intra), finite(limits.Inter)
	if ring, _ := c.NCCLLimits(r.String(), "Ring"); ring.Ideal() < limits.Ideal() {
		d.Ring = finite(ring.Ideal())
	}
	d.Limit = results.Some(intraNode)
	if limits.Inter < limits.Intra {
		d.Limit = results.Some(interNode)
	}
	return d
}

func finite(value float64) *float64 {
	if math.IsInf(value, 0) {
		return nil
	}
	return &value
}

// WriteTable writes the ideal, and what each link allows.
func (d IdealDocument) WriteTable(w io.Writer) error {
	text := fmt.Sprintf("%s on %s over %s\n", d.Routine, words.Count(d.Ranks, "rank"), words.Count(d.Nodes, "node"))
	if d.Limit == nil {
		text += fmt.Sprintf("ideal bus bandwidth: n/a, since %s\n", d.Reason)
	} else {
		text += fmt.Sprintf("ideal bus bandwidth: %s GB/s, limited by the %s link\n", results.OrNA(d.Ideal), *d.Limit)
	}
	text += allows(intraNode, d.cluster.Intra, "GPU", d.IntraLimit) + allows(interNode, d.cluster.Inter, "node", d.InterLimit)
	if d.Ring != nil {
		text += fmt.Sprintf("a ring, which NCCL uses for allgather, reducescatter and NCCL_ALGO=Ring, allows %s GB/s\n", results.Rounded(*d.Ring))
	}
	_, err := io.WriteString(w, text)
	return err
}

func allows(link string, gbps float64, per string, limit *float64) string {
	if limit == nil {
		return ""
	}
	return fmt.Sprintf("  %s, at %g GB/s per %s, allows %s GB/s\n", link, gbps, per, results.Rounded(*limit))
}

// WriteCSV writes the fields of the JSON as one row.
func (d IdealDocument) WriteCSV(w io.Writer) error {
	limit := *cmp.Or(d.Limit, new(string))
	return results.WriteCSV(w, [][]string{
		{"routine", "ranks", "nodes", "ideal_gb_s", "limit", "intra_limit_gb_s", "inter_limit_gb_s", "reason"},
		{d.Routine, strconv.Itoa(d.Ranks), strconv.Itoa(d.Nodes), results.Cell(d.Ideal), limit, results.Cell(d.IntraLimit), results.Cell(d.InterLimit), d.Reason},
	})
}
