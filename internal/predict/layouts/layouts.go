// Package layouts ranks a model's parallel layouts by predicted step time. docs/layouts.md lists its
// assumptions.
package layouts

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/predict"
	"gocomm/internal/results"
	"gocomm/internal/words"
	"gocomm/internal/workload/transformer"
)

// defaultSequence is usual in pretraining. A config's context is that of a later, short phase.
const defaultSequence = 4096

// Job is a training job whose layout is open.
type Job struct {
	GPUs         int     `json:"gpus"`
	GPUsPerNode  int     `json:"gpus_per_node"`
	Tokens       int     `json:"tokens"`   // in one step, on all GPUs together
	Sequence     int     `json:"sequence"` // 0 for the default
	TFLOPS       float64 `json:"tflops"`
	DeviceMemory int64   `json:"device_memory_bytes"`
	// Fixed has the degrees that the user chose, and 0 for the others.
	Fixed transformer.Layout `json:"-"`
}

func (j Job) sequences() int { return (j.Tokens + j.Sequence - 1) / j.Sequence }

func (j Job) allows(l transformer.Layout) bool {
	for axis, fixed := range j.Fixed.Degrees() {
		if fixed != 0 && fixed != l.Degrees()[axis] {
			return false
		}
	}
	return true
}

// Rank predicts a step in every valid layout. Those that fit come first, and then the fastest.
func Rank(model *transformer.Model, job Job, predictor *predict.Predictor) (*Document, error) {
	job.Sequence = cmp.Or(job.Sequence, model.LongestSequence(min(job.Tokens, defaultSequence)))
	candidates, err := validLayouts(model, job)
	if err != nil {
		return nil, err
	}
	doc := &Document{Kind: results.NewKind("layouts"), Job: job, Skipped: []Skipped{}}
	doc.Transformer.Family, doc.Transformer.Parameters = model.Family, model.Parameters()
	e := newEstimator(model, job, predictor)
	for _, layout := range candidates {
		if estimate, err := e.best(layout); err != nil {
			doc.Skipped = append(doc.Skipped, Skipped{layout, err.Error()})
		} else {
			doc.Layouts = append(doc.Layouts, estimate)
		}
	}
	if len(doc.Layouts) == 0 {
		return nil, fmt.Errorf("no layout can be predicted: %s", commonReasons(doc.Skipped)[0].text)
	}
	slices.SortStableFunc(doc.Layouts, compare)
	doc.Warnings = append(predictor.Warnings(), doc.warnings()...)
	return doc, nil
}

func validLayouts(model *transformer.Model, job Job) ([]transformer.Layout, error) {
	if job.GPUs > transformer.MaxGPUs {
		return nil, fmt.Errorf("--gpus %d is more than %d", job.GPUs, transformer.MaxGPUs)
	}
	chosen := job.Fixed.Degrees()
	for axis := range chosen {
		chosen[axis] = max(chosen[axis], 1)
	}
	if err := model.Check(transformer.NewLayout(chosen)); err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(model.Layouts(job.GPUs), func(l transformer.Layout) bool { return !job.allows(l) })
	if len(all) == 0 {
		return nil, fmt.Errorf("no layout of %s has the degrees given: all degrees must multiply to --gpus", words.Count(job.GPUs, "GPU"))
	}
	all = slices.DeleteFunc(all, func(l transformer.Layout) bool { return l.DataRanks() > job.sequences() || job.Sequence%l.CP != 0 })
	if len(all) == 0 {
		return nil, fmt.Errorf("no layout can share %s of %d tokens among %s: each data-parallel rank needs a sequence, and --cp must divide it. "+
			"--tokens counts a step of the whole job", words.Count(job.sequences(), "sequence"), job.Sequence, words.Count(job.GPUs, "GPU"))
	}
	return all, nil
}

// compare breaks a tie, as when all calls are hidden, by the communication and then by the memory.
func compare(a, b Estimate) int {
	switch {
	case a.Fits && !b.Fits:
		return -1
	case b.Fits && !a.Fits:
		return 1
	}
	return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Peak, b.Peak))
}

type reason struct {
	text    string
	layouts int
}

// commonReasons returns why layouts were skipped, the most common first.
func commonReasons(skipped []Skipped) (reasons []reason) {
	at := map[string]int{}
	for _, s := range skipped {
		if _, seen := at[s.Reason]; !seen {
			at[s.Reason], reasons = len(reasons), append(reasons, reason{text: s.Reason})
		}
		reasons[at[s.Reason]].layouts++
	}
	slices.SortStableFunc(reasons, func(a, b reason) int { return cmp.Compare(b.layouts, a.layouts) })
	return reasons
}

func (d *Document) warnings() (all []string) {
	const maxReasons = 3
	if len(d.Skipped) > 0 {
		all = append(all, fmt.Sprintf("warning: %d of the %d valid layouts cannot be predicted and are not ranked. One of them may be the fastest",
			len(d.Skipped), len(d.Skipped)+len(d.Layouts)))
	}
	reasons := commonReasons(d.Skipped)
	for _, r := range reasons[:min(len(reasons), maxReasons)] {
		all = append(all, fmt.Sprintf("warning: skipped %s: %s", words.Count(r.layouts, "layout"), r.text))
	}
	if !d.Layouts[0].Fits {
		smallest := slices.MinFunc(d.Layouts, func(a, b Estimate) int { return cmp.Compare(a.Peak, b.Peak) })
		all = append(all, fmt.Sprintf("warning: no ranked layout fits in %s; the smallest, %s, needs %s",
			words.Bytes(d.Job.DeviceMemory), label(smallest.Layout), words.Bytes(smallest.Peak)))
	}
	return all
}
