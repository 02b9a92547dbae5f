package gate

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/results"
)

// design is what both sides of a trial share.
type design struct {
	backend       string
	hosts         []string
	sizes, cycles int
	samples       bool
}

func drawDesign(t *rapid.T) design {
	return design{
		backend: rapid.SampledFrom([]string{"mpi", "nccl"}).Draw(t, "backend"), hosts: []string{"a", "b"}[:rapid.IntRange(1, 2).Draw(t, "hosts")],
		sizes: rapid.IntRange(1, 6).Draw(t, "sizes"), cycles: rapid.SampledFrom([]int{1, 1, 2, 4}).Draw(t, "cycles"), samples: rapid.Bool().Draw(t, "samples"),
	}
}

var factors = rapid.SampledFrom([]float64{1, 1, 1, 1, 1, 1, 1.01, 1.03, 0.97, 1.08, 0.8, 1.15, 1.4, 2.2, 7})

// drawNoise includes none and a little, so that a trial often fails for one reason alone.
func drawNoise(t *rapid.T) *rapid.Generator[float64] {
	return rapid.SampledFrom([]*rapid.Generator[float64]{rapid.Just(1.0), rapid.SampledFrom([]float64{1.09, 1, 1.04}), factors}).Draw(t, "noise")
}

func (d design) draw(t *rapid.T, launches int) (docs []results.Document) {
	noise := drawNoise(t)
	for _, host := range slices.Repeat(d.hosts, launches) {
		doc := results.Document{Backend: d.backend, Complete: true, Hosts: []results.Host{{Name: host}}}
		for i := range d.sizes * d.cycles {
			row := results.Row{Routine: "allreduce", GroupNodes: 1, Bytes: 4 << 20 << (i % d.sizes), Time: 100, BusBW: results.Some(100.0), Efficiency: results.Some(50.0)}
			if d.samples {
				row.Samples = []float64{1, 1, 1, noise.Draw(t, "batch"), noise.Draw(t, "batch")}
			}
			doc.Results = append(doc.Results, slowed(row, noise.Draw(t, "time")))
		}
		odd := &doc.Results[rapid.IntRange(0, len(doc.Results)-1).Draw(t, "odd row")]
		*odd = slowed(*odd, rapid.SampledFrom([]float64{1.3, 1, 1, 2.5}).Draw(t, "by"))
		docs = append(docs, doc)
	}
	return docs
}

func slowed(row results.Row, by float64) results.Row {
	row.Time, row.BusBW, row.Efficiency = row.Time*by, results.Some(*row.BusBW/by), results.Some(*row.Efficiency/by)
	return row
}

// worsened slows some rows of a run, and may do it one other harm.
func worsened(t *rapid.T, doc results.Document) results.Document {
	noise := drawNoise(t)
	doc = edited(doc, func(r *results.Row) { *r = slowed(*r, max(noise.Draw(t, "slowdown"), 1)) })
	row := rapid.IntRange(0, len(doc.Results)-1).Draw(t, "row")
	switch rapid.SampledFrom([]string{"none", "none", "none", "drop", "crash", "corrupt"}).Draw(t, "harm") {
	case "drop":
		doc.Results = slices.Delete(doc.Results, row, row+1)
	case "crash":
		doc.Complete = false
	case "corrupt":
		doc.Results[row].Wrong = results.Some(int64(1))
	}
	return doc
}

// trials makes up for rapid's 100 checks, few of which come near a pass.
const trials = 20

func TestAWorseRunNeverPassesCompare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, launches := drawDesign(t), rapid.SampledFrom([]int{1, 1, 2, 3, 5, 6})
		old := d.draw(t, launches.Draw(t, "old launches"))
		if err := Compare(old, old, DefaultTolerance).Err(); err != nil {
			t.Fatalf("against itself: %v", err)
		}
		for range trials {
			fresh := d.draw(t, launches.Draw(t, "new launches"))
			before := Compare(old, fresh, DefaultTolerance)
			i := rapid.IntRange(0, len(fresh)-1).Draw(t, "run")
			worse := worsened(t, fresh[i])
			if d.sizes == 1 && len(worse.Results) < len(fresh[i].Results) {
				continue // that is a soak of fewer cycles, which nothing tells from a sound one
			}
			fresh[i] = worse
			if before.Err() != nil && Compare(old, fresh, DefaultTolerance).Err() == nil {
				t.Fatalf("it passes, and before: %s", before.Summary)
			}
		}
	})
}

func TestAWorseRunNeverMeetsAThreshold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDesign(t)
		d.cycles = 1
		baseline := Baseline{Runs: d.draw(t, rapid.IntRange(1, 5).Draw(t, "launches"))}
		thresholds := rapid.SampledFrom([]Thresholds{{MinBusBW: 99}, {MinEfficiency: 49}, {Tolerance: results.Some(10.0)}}).Draw(t, "thresholds")
		judge := func(run results.Document) error {
			if len(run.Results) == 0 {
				return Sweep(nil, !run.Complete)
			}
			return Sweep([]Evaluation{thresholds.Curve(run, baseline)}, !run.Complete)
		}
		for range trials {
			run := d.draw(t, 1)[0]
			worse := worsened(t, run)
			worse.Complete = worse.Complete && len(worse.Results) == len(run.Results) // the benchmark marks any row that memory left out
			if before := judge(run); before != nil && judge(worse) == nil {
				t.Fatalf("it passes, and before: %v", before)
			}
		}
	})
}
