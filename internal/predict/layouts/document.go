package layouts

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/words"
	"gocomm/internal/workload/transformer"
)

// Document is the output of gocomm layouts.
type Document struct {
	results.Kind
	Transformer struct {
		Family     string `json:"family"`
		Parameters int64  `json:"parameters"`
	} `json:"transformer"`
	Job      Job        `json:"job"`
	Layouts  []Estimate `json:"layouts"`
	Skipped  []Skipped  `json:"skipped"`
	Warnings []string   `json:"warnings"`
	// Top is how many layouts the table and the page show.
	Top int `json:"-"`
}

// Skipped is a valid layout with a call that cannot be predicted.
type Skipped struct {
	transformer.Layout
	Reason string `json:"reason"`
}

func axisNames() (names []string) {
	for axis := range transformer.Axes {
		names = append(names, axis.String())
	}
	return names
}

func degrees(l transformer.Layout) (cells []string) {
	for _, degree := range l.Degrees() {
		cells = append(cells, fmt.Sprint(degree))
	}
	return cells
}

func label(l transformer.Layout) string {
	if l == transformer.Whole {
		return "one GPU"
	}
	return strings.ReplaceAll(strings.TrimPrefix(l.String(), "--"), " --", ", ")
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func (e Estimate) marks() string {
	var marks []string
	if e.Estimated {
		marks = append(marks, "estimate")
	}
	if e.Extrapolated {
		marks = append(marks, "extrapolated")
	}
	return strings.Join(marks, ", ")
}

func (d *Document) shown() []Estimate { return d.Layouts[:min(d.Top, len(d.Layouts))] }

// unit returns the unit of time that suits the first layout, and its µs.
func (d *Document) unit() (name string, microseconds float64) {
	if d.Layouts[0].Step >= 1e6 {
		return "s", 1e6
	}
	return "ms", 1e3
}

func (d *Document) heading() string {
	fitting := slices.IndexFunc(d.Layouts, func(e Estimate) bool { return !e.Fits })
	if fitting < 0 {
		fitting = len(d.Layouts)
	}
	j := d.Job
	return fmt.Sprintf("transformer: %s with %s parameters\n", d.Transformer.Family, words.Thousands(d.Transformer.Parameters)) +
		fmt.Sprintf("cluster:     %s, %d in each node, with %s at %g TFLOPS\n", words.Count(j.GPUs, "GPU"), j.GPUsPerNode, words.Bytes(j.DeviceMemory), j.TFLOPS) +
		fmt.Sprintf("step:        %s of %s, on all GPUs together\n", words.Count(j.sequences(), "sequence"), words.Count(j.Sequence, "token")) +
		fmt.Sprintf("layouts:     %d ranked, %d fit in memory, %d skipped, %d shown\n", len(d.Layouts), fitting, len(d.Skipped), len(d.shown()))
}

// WriteTable writes the best layouts, and then their communication.
func (d *Document) WriteTable(w io.Writer) error {
	unit, microseconds := d.unit()
	times := func(all ...float64) (cells []string) {
		for _, time := range all {
			cells = append(cells, fmt.Sprintf("%.3f", time/microseconds))
		}
		return cells
	}
	steps := [][]string{slices.Concat([]string{"#"}, axisNames(), []string{"micro", "ckpt", "step", "compute", "exposed", "bubble", "memory", "fits"})}
	calls := [][]string{slices.Concat([]string{"#"}, axisNames(), []string{"total", "exposed"})}
	for i, e := range d.shown() {
		place := []string{fmt.Sprint(i + 1)}
		steps = append(steps, slices.Concat(place, degrees(e.Layout), []string{fmt.Sprint(e.Microbatches), yesNo(e.Checkpointing)},
			times(e.Step, e.Compute, e.Exposed, e.Bubble), []string{words.Bytes(e.Peak), yesNo(e.Fits), e.marks()}))
		calls = append(calls, slices.Concat(place, times(e.CommByKind.list()...), times(e.Comm, e.Exposed)))
	}
	_, err := fmt.Fprintf(w, "%s\nStep time (%s); micro is the microbatches, and ckpt is activation checkpointing:\n%s\nCommunication by kind (%s):\n%s%s",
		d.heading(), unit, results.Aligned(steps), unit, results.Aligned(calls), d.footer())
	return err
}

func (d *Document) footer() string {
	var text string
	if slices.ContainsFunc(d.shown(), func(e Estimate) bool { return e.Estimated }) {
		text += "\nestimate: some group was not measured, so its time is scaled from another's."
	}
	if slices.ContainsFunc(d.shown(), func(e Estimate) bool { return e.Extrapolated }) {
		text += "\nextrapolated: some call is larger than any that was measured."
	}
	if best := d.Layouts[0]; best.Layout != transformer.Whole {
		flags := fmt.Sprintf("%s --gpus-per-node %d --tokens %d --microbatches %d", best.Layout, d.Job.GPUsPerNode, best.Tokens, best.Microbatches)
		if best.Checkpointing {
			flags += " --checkpointing"
		}
		text += "\nTo replay the first layout's calls, give gocomm patterns --transformer these flags:\n  " + flags
	}
	if text == "" {
		return ""
	}
	return text + "\n"
}

// WriteCSV writes every ranked layout.
func (d *Document) WriteCSV(w io.Writer) error {
	header := slices.Concat(axisNames(), []string{
		"microbatches", "tokens_per_rank", "checkpointing", "fits", "peak_bytes", "estimated", "extrapolated",
		"step_us", "compute_us", "exposed_us", "bubble_us", "comm_us",
	})
	for _, name := range axisNames() {
		header = append(header, name+"_us")
	}
	records := [][]string{header}
	for _, e := range d.Layouts {
		record := degrees(e.Layout)
		for _, value := range []any{e.Microbatches, e.Tokens, e.Checkpointing, e.Fits, e.Peak, e.Estimated, e.Extrapolated} {
			record = append(record, fmt.Sprint(value))
		}
		for _, time := range append([]float64{e.Step, e.Compute, e.Exposed, e.Bubble, e.Comm}, e.CommByKind.list()...) {
			record = append(record, results.Cell(&time))
		}
		records = append(records, record)
	}
	return results.WriteCSV(w, records)
}

// Page draws each layout's step, communication and memory side by side.
func (d *Document) Page() html.Page {
	bytes := func(value float64) string { return words.Bytes(int64(value)) }
	step := html.BarColumn{Title: "Step time", Parts: []string{"compute", "exposed communication", "pipeline bubble"}, Format: results.Duration}
	comm := html.BarColumn{Title: "Communication, hidden or exposed", Parts: axisNames(), Format: results.Duration}
	memory := html.BarColumn{Title: "Peak memory", Parts: []string{"peak"}, Format: bytes, Limit: float64(d.Job.DeviceMemory)}
	chart := &html.Bars{Title: "The best layouts", Intro: d.heading()}
	for i, e := range d.shown() {
		notes := []string{fmt.Sprintf("microbatches: %d", e.Microbatches)}
		if e.Checkpointing {
			notes = append(notes, "checkpointing")
		}
		if e.marks() != "" {
			notes = append(notes, e.marks())
		}
		row := html.BarRow{Label: fmt.Sprintf("%d. %s", i+1, label(e.Layout)), Note: strings.Join(notes, ", ")}
		if !e.Fits {
			row.Alert = "does not fit"
		}
		chart.Rows = append(chart.Rows, row)
		step.Values = append(step.Values, []float64{e.Compute, e.Exposed, e.Bubble})
		comm.Values = append(comm.Values, e.CommByKind.list())
		memory.Values = append(memory.Values, []float64{float64(e.Peak)})
	}
	chart.Columns = []html.BarColumn{step, comm, memory}
	var table strings.Builder
	_ = d.WriteTable(&table) // a Builder does not fail
	return html.Page{Kind: d.KindName(), Alerts: d.Warnings, Bars: chart, Text: strings.TrimPrefix(table.String(), d.heading()+"\n")}
}
