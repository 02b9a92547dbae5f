// Package analyze says why a training job was slow, from its profiler traces, or which ranks hung it, from
// its flight-recorder dumps. docs/analyze.md gives the rules.
package analyze

import (
	"fmt"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/words"
	"gocomm/internal/workload/flightrecorder"
	"gocomm/internal/workload/torchjob"
	"gocomm/internal/workload/torchtrace"
)

// Document is the result of gocomm analyze. Its times are in microseconds.
type Document struct {
	results.Kind
	// Ranks is the size of the job, and MissingRanks have neither a trace nor a dump.
	Ranks        int    `json:"ranks"`
	MissingRanks []int  `json:"missing_ranks"`
	Verdict      string `json:"verdict"`
	// Answer is the first lines of the table, and NextStep the line after them.
	Answer   []string `json:"answer"`
	NextStep string   `json:"next_step"`

	Time       *Breakdown  `json:"time"`
	Calls      []*Row      `json:"calls"`
	PerRank    []RankTimes `json:"per_rank"`
	Stragglers []Straggler `json:"stragglers"`
	Hang       *Hang       `json:"hang"`
	Warnings   []string    `json:"warnings"`

	// timeline is nil without traces.
	timeline *timeline
	hasModel bool
}

// The values of Document.Verdict.
const (
	hung         = "hang"
	noHang       = "no hang"
	inconclusive = "inconclusive"
	lateRanks    = "late ranks"
	slowNetwork  = "slow network"
	traffic      = "traffic"
	transfers    = "transfers"
	undivided    = "communication"
	computeBound = "compute"
)

// Analyze works out the document. The model may be nil.
func Analyze(job *torchjob.Job, model *Model) (*Document, error) {
	doc := &Document{
		Kind: results.NewKind("analyze"), Ranks: job.WorldSize, hasModel: model != nil,
		Calls: []*Row{}, PerRank: []RankTimes{}, Stragglers: []Straggler{}, Warnings: append([]string{}, job.Warnings...),
	}
	var traced, dumped []int
	for _, t := range job.Traces {
		traced = append(traced, t.Rank)
	}
	for _, d := range job.Dumps {
		dumped = append(dumped, d.Rank)
	}
	doc.MissingRanks = without(without(upTo(job.WorldSize), traced), dumped)
	if len(job.Dumps) > 0 {
		doc.addDumps(job, without(upTo(job.WorldSize), dumped))
	}
	switch {
	case slices.ContainsFunc(job.Traces, func(t *torchtrace.Trace) bool { return len(t.Calls) > 0 }):
		return doc, doc.addTraces(job, model, without(upTo(job.WorldSize), traced))
	case len(job.Dumps) == 0:
		return nil, fault.Usage.Errorf("found no NCCL, RCCL or gloo communication in %s; profile steps in which the job communicates, "+
			"with ProfilerActivity.CPU and ProfilerActivity.CUDA", words.Count(len(job.Files), "trace"))
	case model != nil:
		doc.Warnings = append(doc.Warnings, "--model was not used: it needs profiler traces, since dumps hold no times")
	}
	return doc, nil
}

func (doc *Document) addDumps(job *torchjob.Job, missing []int) {
	doc.Hang = findHang(job.Dumps, job.WorldSize)
	switch {
	case doc.Hang != nil:
		doc.Verdict, doc.Answer = hung, doc.Hang.lines()
		if len(doc.Hang.Causes) > 0 {
			doc.NextStep = doc.Hang.Causes[0].NextStep
		}
		if len(missing) > 0 {
			doc.Answer = append(doc.Answer, fmt.Sprintf("There is no dump of %s, so the cause may also be there.", words.Ranks(missing)))
		}
	case !slices.ContainsFunc(job.Dumps, func(d *flightrecorder.Dump) bool { return d.Recorded }):
		doc.Verdict, doc.Answer = inconclusive, []string{"The dumps hold no calls, so they cannot show whether the job hung."}
		doc.NextStep = "Run the job with TORCH_FR_BUFFER_SIZE=2000 (TORCH_NCCL_TRACE_BUFFER_SIZE in older releases of PyTorch)."
	case len(missing) > 0:
		doc.Verdict, doc.NextStep = inconclusive, "Give the dumps of all ranks. "+nextSteps[noDump]
		doc.Answer = []string{fmt.Sprintf("No call is unfinished in %s, but there is no dump of %s.", words.Count(len(job.Dumps), "dump"), words.Ranks(missing))}
	default:
		doc.Verdict = noHang
		doc.Answer = []string{fmt.Sprintf("No hang: on %s, every recorded call finished and the ranks' calls match.", words.Count(len(job.Dumps), "rank"))}
		if len(job.Traces) == 0 && !slices.ContainsFunc(job.Dumps, func(d *flightrecorder.Dump) bool { return d.WorldSize > 0 }) {
			doc.Answer = append(doc.Answer, "The dumps do not give the job's size. If it had more ranks, those left no dump and may have hung it.")
		}
		doc.NextStep = "If the job was slow, give gocomm analyze its profiler traces."
	}
}

func (doc *Document) addTraces(job *torchjob.Job, model *Model, missing []int) error {
	t := newTimeline(job)
	doc.timeline, doc.Calls = t, t.rows(job)
	if model != nil {
		warnings, err := model.predict(doc.Calls)
		if err != nil {
			return err
		}
		doc.Warnings = append(doc.Warnings, warnings...)
	}
	doc.PerRank, doc.Stragglers, doc.Time = t.perRank(), t.stragglers(), t.breakdown()
	verdict, lines, nextStep := doc.explainTime(missing)
	doc.Answer = append(doc.Answer, lines...)
	if doc.Verdict == "" || doc.Verdict == noHang {
		doc.Verdict, doc.NextStep = verdict, nextStep
	}
	return nil
}

// Err returns what the command ends with, once the document has been published.
func (doc *Document) Err() error {
	switch {
	case doc.Hang != nil && len(doc.Hang.Culprits) > 0:
		return fault.Missed.Errorf("the dumps show a hang, caused by %s", words.Ranks(doc.Hang.Culprits))
	case doc.Hang != nil:
		return fault.Missed.Errorf("the dumps show a hang")
	case doc.Verdict == inconclusive:
		return fault.Failure.Errorf("the dumps do not show whether the job hung")
	default:
		return nil
	}
}
