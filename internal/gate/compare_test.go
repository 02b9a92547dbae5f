package gate

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gocomm/internal/fault"
	"gocomm/internal/results"
)

// sweep doubles the size from 1 KiB.
func sweep(backend string, times ...float64) results.Document {
	doc := results.Document{Backend: backend, Ranks: 2, Nodes: 1, Complete: true}
	for i, time := range times {
		doc.Results = append(doc.Results, results.Row{
			Routine: "allreduce", DType: "float32", Op: results.Some("sum"), Placement: results.InPlace,
			GroupSize: 2, GroupNodes: 1, Bytes: 1024 << i, Time: time, Samples: []float64{time},
		})
	}
	return doc
}

func edited(doc results.Document, edit func(*results.Row)) results.Document {
	doc.Results = slices.Clone(doc.Results)
	for i := range doc.Results {
		edit(&doc.Results[i])
	}
	return doc
}

func one(doc results.Document) []results.Document { return []results.Document{doc} }

func launches(times ...float64) (docs []results.Document) {
	for _, time := range times {
		docs = append(docs, sweep("mpi", time))
	}
	return docs
}

func verdicts(c Comparison) string {
	var all []string
	for _, change := range c.Changes {
		all = append(all, change.Verdict)
	}
	return strings.Join(all, " ")
}

func TestARegressionIsBeyondBothToleranceAndSpread(t *testing.T) {
	wide := func(r *results.Row) { r.Samples = []float64{r.Time * 0.9, r.Time, r.Time * 1.4} }
	large := func(r *results.Row) { r.Bytes = 32 << 20 }
	for name, c := range map[string]struct {
		old, new []results.Document
		want     string
	}{
		"at the tolerance":      {one(sweep("nccl", 100)), one(sweep("nccl", 110)), "unchanged"},
		"past the tolerance":    {one(sweep("nccl", 100)), one(sweep("nccl", 111)), "regression"},
		"faster":                {one(sweep("nccl", 100)), one(sweep("nccl", 80)), "faster"},
		"within the batches":    {one(edited(sweep("nccl", 100, 9, 9), wide)), one(sweep("nccl", 139, 9, 9)), "unsure unchanged unchanged"},
		"past the batches":      {one(edited(sweep("nccl", 100), wide)), one(sweep("nccl", 141)), "regression"},
		"a curve within them":   {one(edited(sweep("nccl", 100, 100), wide)), one(sweep("nccl", 115, 120)), "inconclusive inconclusive"},
		"a plateau within them": {one(edited(sweep("nccl", 1, 1, 1, 1, 10, 10), wide)), one(sweep("nccl", 1, 1, 1, 1, 12, 12)), "unchanged unchanged unchanged unchanged inconclusive inconclusive"},
		"twice, within them":    {one(edited(sweep("nccl", 10, 9, 9), func(r *results.Row) { r.Samples = []float64{1, 1, 5} })), one(sweep("nccl", 20, 9, 9)), "inconclusive unchanged unchanged"},
		"within CSV's spread":   {one(sweep("nccl", 100)), one(edited(sweep("nccl", 125), func(r *results.Row) { r.Samples, r.Spread = nil, results.Some(30.0) })), "inconclusive"},
		"one size of a sweep":   {one(sweep("mpi", 1, 2, 4, 8, 16)), one(sweep("mpi", 1, 2, 6, 8, 16)), "unchanged unchanged regression unchanged unchanged"},
		"a quiet host":          {one(sweep("mpi", 1, 2, 4)), one(sweep("mpi", 1.5, 3.003, 6)), "regression regression regression"},
		"a noisy host":          {one(sweep("mpi", 1, 2, 4)), one(sweep("mpi", 1.5, 1.9, 4)), "unsure unchanged unchanged"},
		"a noisy, slow host":    {one(sweep("mpi", 1, 2, 4)), one(sweep("mpi", 2.2, 4, 9)), "inconclusive inconclusive inconclusive"},
		"a noisy GPU":           {one(sweep("nccl", 1, 2, 4)), one(sweep("nccl", 2.2, 4, 9)), "regression regression regression"},
		"a noisy log":           {one(logOf("a", 10, 10, 10)), one(logOf("a", 7, 11.2, 9)), "faster regression faster"},
		"one cached size":       {launches(1), launches(3), "inconclusive"},
		"one size past caches":  {one(edited(sweep("mpi", 100), large)), one(edited(sweep("mpi", 140), large)), "regression"},
		"five launches apart":   {launches(10, 11, 10, 12, 10), launches(13, 14, 13, 20, 15), "regression"},
		"five that overlap":     {launches(10, 11, 10, 14, 10), launches(13, 14, 13, 20, 15), "inconclusive"},
		"five by luck":          {launches(10, 30, 10, 31, 11), launches(30, 10, 32, 29, 11), "unsure"},
		"no time":               {one(sweep("nccl", 0)), one(sweep("nccl", 5)), "inconclusive"},
	} {
		got := Compare(c.old, c.new, DefaultTolerance)
		code := fault.Success
		if strings.Contains(c.want, regression) {
			code = fault.Missed
		} else if strings.Contains(c.want, inconclusive) {
			code = fault.Failure
		}
		if verdicts(got) != c.want || fault.CodeOf(got.Err()) != code {
			t.Errorf("%s: got %s and %v, want %s", name, verdicts(got), got.Err(), c.want)
		}
	}
}

func TestRowsMatchByTheirWholeIdentity(t *testing.T) {
	old := edited(sweep("nccl", 10), func(r *results.Row) {
		r.Root, r.Algo, r.Proto = results.Some(0), results.Some("Ring"), results.Some("LL")
	})
	for name, edit := range map[string]func(*results.Row){
		"routine":   func(r *results.Row) { r.Routine = "reduce" },
		"dtype":     func(r *results.Row) { r.DType = "int8" },
		"op":        func(r *results.Row) { r.Op = results.Some("max") },
		"root":      func(r *results.Row) { r.Root = results.Some(1) },
		"placement": func(r *results.Row) { r.Placement = results.OutOfPlace },
		"bytes":     func(r *results.Row) { r.Bytes++ },
		"ranks":     func(r *results.Row) { r.GroupSize++ },
		"hosts":     func(r *results.Row) { r.GroupNodes++ },
		"shape":     func(r *results.Row) { r.Shape = results.Shape{16, 16} },
	} {
		if c := Compare(one(old), one(edited(old, edit)), 0); c.Verdict != notComparable || fault.CodeOf(c.Err()) != fault.Usage {
			t.Errorf("another %s: %s", name, c.Summary)
		}
	}
	pasted := edited(old, func(r *results.Row) { r.GroupNodes, r.Algo = 0, nil })
	if c := Compare(one(old), one(pasted), 0); len(c.Changes) != 1 {
		t.Errorf("what is unstated must match: %s", c.Summary)
	}
	tree := edited(old, func(r *results.Row) { r.Algo = results.Some("Tree") })
	if c := Compare([]results.Document{old, tree}, one(pasted), 0); len(c.Changes) != 0 {
		t.Errorf("it chose between two algorithms: %s", c.Summary)
	}
}

func TestDifferencesAreListed(t *testing.T) {
	old, fresh := sweep("nccl", 10), sweep("nccl", 10)
	old.Versions, fresh.Versions = results.Versions{NCCL: "2.21.5", CUDA: "12.4"}, results.Versions{NCCL: "2.27.3"}
	old.NCCLSettings, fresh.NCCLSettings = map[string]string{}, map[string]string{"NCCL_IB_DISABLE": "1"}
	old.Hosts, fresh.Hosts = []results.Host{{Name: "a"}, {Name: "b"}}, []results.Host{{Name: "a"}, {Name: "c", NCCLSettings: map[string]string{}}}
	old.Devices, fresh.Devices = []results.Device{{Name: "A100"}}, []results.Device{{Name: "H100"}}
	c := Compare(one(old), one(fresh), 0)
	if diff := cmp.Diff([]Difference{
		{"GPU", "A100", "H100", true}, {"NCCL", "2.21.5", "2.27.3", false},
		{"host names", "b, 1 shared host", "c, 1 shared host", false}, {"NCCL_IB_DISABLE", "unset", "1 or unset", false},
	}, c.Differences, cmp.AllowUnexported(Difference{})); diff != "" || len(c.Warnings) != 1 {
		t.Error(diff, c.Warnings)
	}
	if c := Compare(one(old), one(sweep("mpi", 99)), 0); c.Verdict != notComparable || c.Regressions != 0 {
		t.Errorf("across backends: %s", c.Summary)
	}
}
