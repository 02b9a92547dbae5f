package results

import (
	"fmt"

	"gocomm/internal/coll/groups"
	"gocomm/internal/words"
)

// Model is the cost model that a profile fits to one routine's rows.
type Model struct {
	Routine       string   `json:"routine"`
	GroupSize     int      `json:"group_size,omitempty"`
	GroupNodes    int      `json:"group_nodes,omitempty"`
	Alpha         float64  `json:"alpha_us"`
	Beta          float64  `json:"beta_us_per_gb"`
	Peak          *float64 `json:"peak_algbw_gb_s"`
	HalfPeakBytes *int64   `json:"half_peak_bytes"`
	// The errors are absolute values, over the held-out sizes.
	MedianError *float64  `json:"median_error_pct"`
	MaxError    *float64  `json:"max_error_pct"`
	Unseen      []HeldOut `json:"unseen,omitempty"`
}

// HeldOut is a size that was measured, but left out of the model.
type HeldOut struct {
	Bytes     int64   `json:"bytes"`
	Time      float64 `json:"time_us"`
	Predicted float64 `json:"predicted_us"`
	Error     float64 `json:"error_pct"`
}

func (m Model) summary(withGroup bool) []string {
	name := m.Routine
	if withGroup {
		name += ", " + groups.Shape{Ranks: m.GroupSize, Nodes: m.GroupNodes}.String()
	}
	lines := []string{fmt.Sprintf("%s: alpha %s us, beta %s us/GB", name, Rounded(m.Alpha), Rounded(m.Beta))}
	if m.Peak != nil && m.HalfPeakBytes != nil {
		lines = append(lines, fmt.Sprintf("  peak algbw %s GB/s, half of it at %s", Rounded(*m.Peak), words.Bytes(*m.HalfPeakBytes)))
	}
	if m.MedianError != nil && m.MaxError != nil {
		lines = append(lines, fmt.Sprintf("  error on %s: median %.1f%%, worst %.1f%%",
			words.Count(len(m.Unseen), "held-out size"), *m.MedianError, *m.MaxError))
	}
	return lines
}

// Summary gives, as lines of text, what a run found beside its rows.
func (doc *Document) Summary() []string {
	lines := doc.Pattern.summary()
	for _, m := range doc.Models {
		lines = append(lines, m.summary(doc.Method.GroupShapes != nil)...)
	}
	return lines
}
