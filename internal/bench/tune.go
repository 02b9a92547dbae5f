package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"gocomm/internal/bench/tune"
	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/groups"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Workload is a Source that knows its points in advance.
type Workload interface {
	plans(r *Runner) ([]*Plan, error)
}

// RunTune searches the options' algorithms and protocols for those that beat NCCL's defaults on a
// workload. Only rank 0 gets a whole document, and only it calls say.
func RunTune(j *job.Job, options Options, workload Workload, say func(message any)) (*tune.Document, error) {
	t := &tuner{Workload: workload, Settings: tune.Settings(options.Algos, options.Protos), say: say, verified: map[tune.Trial]bool{}}
	options.Algos, options.Protos = []string{algo.Default}, []string{algo.Default}
	options.Tune, options.NoHints = true, true
	err := Run(j, options, t, t)
	return t.doc, err
}

// tuner is the Source of gocomm tune, and its Recorder.
type tuner struct {
	Workload Workload
	Settings []tune.Setting

	runner *Runner
	// points has each distinct call, in the order of the search's.
	points   []Point
	verified map[tune.Trial]bool
	oldNCCL  bool
	passes   int
	doc      *tune.Document

	say      func(message any)
	warnings []string
}

// Record prints the run's new warnings. The document lists the settings that NCCL rejects, which are many.
func (t *tuner) Record(doc results.Document, _ []results.Row, _ int) error {
	for _, warning := range doc.Warnings {
		if !slices.Contains(t.warnings, warning) && !strings.Contains(warning, rejects) {
			t.warnings = append(t.warnings, warning)
			t.say(warning)
		}
	}
	return nil
}

// Measure implements Source.
func (t *tuner) Measure(r *Runner) error {
	t.runner, t.oldNCCL = r, !r.World.Info().RejectsTunings
	search, err := t.listCalls()
	if err != nil {
		return err
	}
	if err := t.prepareVariables(); err != nil {
		return err
	}
	search.Settings, search.Together = t.Settings, t.oldNCCL
	collectives, err := search.Run(t.measureTrials)
	if err != nil {
		return err
	}
	if len(collectives) == 0 {
		return fault.Usage.Errorf("nothing to tune: NCCL cannot run any of the calls; run the benchmark with the same flags to see why")
	}
	t.doc = tune.NewDocument(r.Doc, collectives, t.warnings)
	return nil
}

// prepareVariables limits an old NCCL to Ring and Tree. It replaces other algorithms silently, and no value
// of NCCL_PROTO stands for its default.
func (t *tuner) prepareVariables() error {
	r := t.runner
	var warnings []string
	for _, name := range []string{algoVariable, protoVariable} {
		if r.setting(name) != nil {
			warnings = append(warnings, "warning: "+name+" is set, and tune ignores it. Remove it before you deploy the result")
		}
	}
	if t.oldNCCL {
		t.Settings = slices.DeleteFunc(t.Settings, func(s tune.Setting) bool {
			return s.Proto != algo.Default || !slices.Contains([]string{algo.Default, "Ring", "Tree"}, s.Algo)
		})
		warnings = append(warnings, "note: before NCCL 2.24, tune tries only Ring and Tree, and makes one choice for all collectives")
		if err := os.Unsetenv(protoVariable); err != nil {
			return err
		}
	}
	return r.warn(warnings...)
}

func (t *tuner) tuningOf(s tune.Setting) tuning {
	switch {
	case !t.oldNCCL:
		return tuning{s.Algo, s.Proto}
	case s.Algo == algo.Default: // an empty list would disable them all
		return tuning{algo: "^"}
	}
	return tuning{algo: s.Algo}
}

// listCalls merges the workload's equal calls. Only rank 0 knows how often each is made, and tells the others.
func (t *tuner) listCalls() (tune.Search, error) {
	r := t.runner
	plans, err := t.Workload.plans(r)
	if err != nil {
		return tune.Search{}, err
	}
	var calls []tune.Call
	var untunable []string
	var otherGroups bool
	index := map[Point]int{}
	for _, p := range plans {
		for _, pt := range p.Points {
			if pt.tuning == (tuning{}) {
				if pt.Size() > 1 && !slices.Contains(untunable, pt.Routine.String()) {
					untunable = append(untunable, pt.Routine.String())
				}
				continue
			}
			logged := results.Row{Pattern: new(results.PatternRow)}
			if p.Annotate != nil && r.Job.Rank == 0 {
				p.Annotate(pt, &logged)
			}
			otherGroups = otherGroups || slices.Contains(logged.Notes, results.WholeJob) || slices.Contains(logged.Notes, results.OtherHosts)
			pt.line = 0
			if _, seen := index[pt]; !seen {
				index[pt], t.points = len(calls), append(t.points, pt)
				group := groups.Shape{Ranks: pt.Size(), Nodes: pt.maxHosts}
				calls = append(calls, tune.Call{Routine: pt.Routine.String(), DType: pt.Type.String(), Bytes: pt.Bytes(), Group: group})
			}
			calls[index[pt]].Calls += float64(*cmp.Or(logged.Pattern.Calls, results.Some[int64](1)))
		}
	}
	if len(calls) == 0 {
		return tune.Search{}, fault.Usage.Errorf("nothing to tune: it takes allreduce, allgather, reducescatter, broadcast or reduce, with some data, on at least 2 ranks")
	}
	var warnings []string
	if untunable != nil {
		warnings = append(warnings, "note: NCCL has no algorithms to choose from for "+words.List(untunable)+", so those calls are left out")
	}
	if otherGroups {
		warnings = append(warnings, "warning: this job cannot form some of the pattern file's groups, so those calls are tuned on other groups")
	}
	if err := r.warn(warnings...); err != nil {
		return tune.Search{}, err
	}
	_, replays := t.Workload.(*Replay)
	return job.Broadcast(r.Job, tune.Search{Calls: calls, JobsOwn: replays && !otherGroups})
}

// measureTrials is a tune.Measure. It takes one layout at a time, since every communicator holds GPU memory.
func (t *tuner) measureTrials(trials []tune.Trial) (map[tune.Trial][]float64, error) {
	r, times := t.runner, map[tune.Trial][]float64{}
	t.announcePass()
	for _, layout := range r.comms.layouts {
		own := slices.DeleteFunc(slices.Clone(trials), func(trial tune.Trial) bool { return t.points[trial.Call].Layout != layout })
		if len(own) == 0 {
			continue
		}
		if err := t.measureOnLayout(own, times); err != nil {
			return nil, err
		}
		r.Job.Watchdog.Expect("closing the communicators", r.Options.Timeout)
		if err := r.comms.close(); err != nil {
			return nil, err
		}
	}
	return times, r.wrongData
}

func (t *tuner) announcePass() {
	t.passes++
	switch {
	case t.runner.Job.Rank != 0:
	case t.passes == 1:
		t.say(fmt.Sprintf("progress: trying %s on %s", words.Count(len(t.Settings), "setting"), words.Count(len(t.points), "distinct call")))
	case t.passes == 2:
		t.say("progress: measuring the leaders again")
	}
}

// measureOnLayout verifies each trial the first time that it runs.
func (t *tuner) measureOnLayout(trials []tune.Trial, times map[tune.Trial][]float64) error {
	r, p := t.runner, &Plan{Name: "the calls to tune", OnOutOfMemory: FailRun}
	points := map[tune.Trial]Point{}
	for _, trial := range trials {
		if _, listed := points[trial]; !listed {
			pt := t.points[trial.Call]
			pt.communicator = r.comms.under(pt.Layout, t.tuningOf(trial.Setting))
			points[trial], p.Points = pt, append(p.Points, pt)
		}
	}
	return r.WithBuffers(p, func() error {
		runnable := map[Point]bool{}
		for _, pt := range p.Points {
			runnable[pt] = true
		}
		for _, trial := range trials {
			if !runnable[points[trial]] {
				continue
			}
			r.Options.Checks = 1
			if t.verified[trial] {
				r.Options.Checks = 0
			}
			row, err := r.Measure(p, points[trial])
			if err != nil || r.wrongData != nil {
				return err
			}
			times[trial], t.verified[trial] = append(times[trial], row.Time), true
		}
		return nil
	})
}
