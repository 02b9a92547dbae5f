package plan

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"gocomm/internal/plan/zero3"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
	"gocomm/prefetch"
)

// document is the JSON of a Report.
type document struct {
	results.Kind
	summary
	LowerBound   float64             `json:"lower_bound_us"`
	Compute      float64             `json:"compute_us"`
	Schedules    []summary           `json:"schedules"`
	Limits       limits              `json:"limits"`
	Scale        float64             `json:"scale"`
	Model        curve.Summary       `json:"model"`
	ScatterModel *curve.Summary      `json:"reducescatter_model,omitempty"`
	Transformer  *transformerSummary `json:"transformer"`
	Run          *Run                `json:"run,omitempty"`
	Warnings     []string            `json:"warnings"`
	Order        []any               `json:"order"`
}

type summary struct {
	Strategy     string   `json:"strategy"`
	Time         float64  `json:"step_us"`
	Measured     *float64 `json:"measured_step_us"`
	Exposed      float64  `json:"exposed_us"`
	Peak         int64    `json:"peak_bytes"`
	Buffered     int64    `json:"max_buffered_bytes"`
	Calls        int      `json:"calls"`
	WithinLimits bool     `json:"within_limits"`
}

func (o *Outcome) summary() summary {
	return summary{o.Strategy, o.Time, o.Measured, o.Exposed, o.Peak, o.Buffered, o.Calls, o.WithinLimits}
}

type limits struct {
	Device   int64 `json:"device_memory_bytes"`
	Memory   int64 `json:"memory_bytes"`
	Buffered int64 `json:"buffered_bytes"`
	Fused    int64 `json:"fused_bytes"`
}

// KindName is the kind of its JSON.
func (*Report) KindName() string { return "plan" }

// WriteJSON is the only format that has the chosen schedule itself.
func (r *Report) WriteJSON(w io.Writer) error {
	doc := document{
		Kind: results.NewKind(r.KindName()), summary: r.Chosen.summary(), LowerBound: r.lowerBound, Compute: r.compute,
		Limits: limits{r.deviceMemory, r.limits.Memory, r.limits.Buffered, r.limits.Fused}, Scale: r.problem.scale,
		Model: r.problem.Curve.Summary(), Transformer: r.problem.transformer, Run: r.Ran, Warnings: r.Warnings, Order: r.order(),
	}
	if c := r.problem.scatterCurve; c != nil {
		doc.ScatterModel = results.Some(c.Summary())
	}
	for _, o := range r.Outcomes {
		doc.Schedules = append(doc.Schedules, o.summary())
	}
	return results.WriteJSON(w, doc)
}

// WriteCSV writes a row for each strategy.
func (r *Report) WriteCSV(w io.Writer) error {
	records := [][]string{{
		"strategy", "chosen", "step_us", "measured_step_us", "exposed_us", "peak_bytes", "max_buffered_bytes", "calls", "within_limits", "lower_bound_us",
	}}
	for _, o := range r.Outcomes {
		records = append(records, []string{
			o.Strategy, strconv.FormatBool(o == r.Chosen), results.Cell(&o.Time), results.Cell(o.Measured), results.Cell(&o.Exposed),
			fmt.Sprint(o.Peak), fmt.Sprint(o.Buffered), fmt.Sprint(o.Calls), strconv.FormatBool(o.WithinLimits), results.Cell(&r.lowerBound),
		})
	}
	return results.WriteCSV(w, records)
}

// WriteTable describes the problem, and compares the strategies.
func (r *Report) WriteTable(w io.Writer) error {
	_, err := io.WriteString(w, r.heading()+"\n"+r.comparison())
	return err
}

func (r *Report) order() []any {
	type call struct {
		Prefetch []string `json:"prefetch"`
	}
	order := make([]any, len(r.Chosen.Steps))
	for i, step := range r.Chosen.Steps {
		if step.IsPrefetch() {
			order[i] = call{r.fetchedBy(step)}
		} else {
			order[i] = &r.Nodes[step.Node].Name
		}
	}
	return order
}

func (r *Report) fetchedBy(step prefetch.Step) []string {
	names := make([]string, len(step.Fetch))
	for i, node := range step.Fetch {
		names[i] = r.Nodes[node].Name
	}
	return names
}

func (r *Report) heading() string {
	text := "graph:  "
	if t := r.problem.transformer; t != nil {
		passes := t.Pass + " pass"
		if t.Pass == zero3.Both {
			passes = "forward and backward"
		}
		if t.Checkpointing {
			passes += ", with checkpointing"
		}
		text += fmt.Sprintf("%s with %s parameters on %s, %s\n        %s in sequences of %d, at %g TFLOPS\n        ",
			t.Family, words.Thousands(t.Parameters), words.Count(t.Ranks, "rank"), passes, words.Count(t.Tokens, "token"), t.Sequence, t.TFLOPS)
	}
	calls, model := words.Count(r.gathers, "all-gather"), r.problem.Curve.Summary().String()
	if r.scatters > 0 {
		calls += ", " + words.Count(r.scatters, "reduce-scatter")
	}
	if c := r.problem.scatterCurve; c != nil && c != r.problem.Curve {
		model += "\n        " + c.Summary().String()
	}
	text += fmt.Sprintf("%s, %s, %s of compute", words.Count(len(r.Nodes), "node"), calls, results.Duration(r.compute))
	if r.problem.scale != 1 {
		text += fmt.Sprintf(", after scaling by %g", r.problem.scale)
	}
	if run := r.Ran; run != nil {
		text += fmt.Sprintf("\nrun:    backend %s, %s on %s, best of %s",
			results.BackendTitle(run.Backend, run.Bootstrap), words.Count(run.Ranks, "rank"), words.Count(run.Nodes, "host"), words.Count(run.Steps, "step"))
	}
	return text + fmt.Sprintf("\nmodel:  %s\nlimits: %s of memory, %s buffered, fused calls under %s\n",
		model, words.Bytes(r.limits.Memory), words.Bytes(r.limits.Buffered), words.Bytes(r.limits.Fused))
}

func (r *Report) comparison() string {
	const measuredColumn = 2
	labels := map[string]string{None: "no prefetch", DeepCompile: "DeepCompile", Gocomm: "gocomm"}
	rows := [][]string{{"schedule", "step (us)", "measured (us)", "exposed (us)", "peak memory", "calls", "status", ""}}
	for _, o := range r.Outcomes {
		status, mark := "within limits", ""
		if !o.WithinLimits {
			status = "over the limit"
		} else if o.Peak > r.limits.Memory {
			status = "does not fit"
		}
		if o == r.Chosen {
			mark = "chosen"
		}
		rows = append(rows, []string{
			labels[o.Strategy], results.Rounded(o.Time), results.OrNA(o.Measured), results.Rounded(o.Exposed), words.Bytes(o.Peak), fmt.Sprint(o.Calls), status, mark,
		})
	}
	rows = append(rows, []string{"lower bound", results.Rounded(r.lowerBound), ""})
	if r.Ran == nil {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], measuredColumn, measuredColumn+1)
		}
	}
	return results.Aligned(rows) + "\nThe chosen schedule itself is in the JSON: use --format json or --output FILE.json.\n"
}
