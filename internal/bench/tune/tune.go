// Package tune decides which NCCL algorithms and protocols beat NCCL's own choice, and writes them as an
// nccl.conf. It chooses what to measure, and leaves the measuring to its caller.
package tune

import (
	"cmp"
	"slices"

	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/groups"
	"gocomm/internal/results/stats"
)

const (
	searchRounds = 3
	// A setting that is no faster wins 11 of 12 rounds at most 13 times in 4,096, whatever the noise.
	confirmRounds, maxLosses = 12, 1
	// minGain is the share of the default's time that a setting must save.
	minGain = 0.02
)

// Setting is a value for NCCL_ALGO and one for NCCL_PROTO. Either may be algo.Default.
type Setting struct {
	Algo  string `json:"algo"`
	Proto string `json:"proto"`
}

// Defaults leaves both choices to NCCL.
var Defaults = Setting{algo.Default, algo.Default}

func (s Setting) String() string { return s.Algo + "/" + s.Proto }

// forced counts the choices that s takes from NCCL.
func (s Setting) forced() (n int) {
	for _, value := range []string{s.Algo, s.Proto} {
		if value != algo.Default {
			n++
		}
	}
	return n
}

// safe is false for LL128. NCCL enables it only on links that keep 128-byte stores whole, and naming it
// in NCCL_PROTO skips that check for every communicator that reads the file.
func (s Setting) safe() bool { return s.Proto != "LL128" }

// general reports whether the algorithm runs every type and op, on every group.
func (s Setting) general() bool {
	return s.Algo == algo.Default || s.Algo == "Ring" || s.Algo == "Tree"
}

// Settings returns the combinations that are worth measuring, with Defaults first. Only Ring and Tree
// have more than one protocol.
func Settings(algos, protos []string) []Setting {
	all := []Setting{Defaults}
	for _, a := range slices.Concat([]string{algo.Default}, algos) {
		for _, p := range slices.Concat([]string{algo.Default}, protos) {
			if s := (Setting{a, p}); !slices.Contains(all, s) && (s.general() || p == algo.Default) {
				all = append(all, s)
			}
		}
	}
	return all
}

// Call is one distinct call of the workload.
type Call struct {
	Routine string       `json:"routine"`
	DType   string       `json:"dtype"`
	Bytes   int64        `json:"bytes"`
	Group   groups.Shape `json:"group"`
	// Calls is how often the workload makes it.
	Calls float64 `json:"calls"`
	// Time is that under Defaults.
	Time float64 `json:"time_us"`
}

// Trial is a call, by its index, under a setting.
type Trial struct {
	Call int
	Setting
}

// Measure runs trials in order on new communicators. It returns a time in µs for each time that a trial
// is listed, and none for a trial that NCCL cannot run.
type Measure func(trials []Trial) (map[Trial][]float64, error)

// Search is what to tune.
type Search struct {
	Calls    []Call
	Settings []Setting
	// Together makes one choice for all routines, since NCCL before 2.24 takes no more.
	Together bool
	// JobsOwn means that the calls are a job's, in its own groups. Only they can show that an algorithm
	// which is not general will run that job.
	JobsOwn bool
}

// Run measures every setting, and then each collective's leader again. Given the same times, it asks for
// the same trials, so every rank can run it.
func (s Search) Run(measure Measure) ([]*Collective, error) {
	var trials []Trial
	for round := range searchRounds {
		first := round * len(s.Settings) / searchRounds // so that no setting always follows the same idle gap
		for call := range s.Calls {
			for _, setting := range slices.Concat(s.Settings[first:], s.Settings[:first]) {
				trials = append(trials, Trial{call, setting})
			}
		}
	}
	times, err := measure(trials)
	if err != nil {
		return nil, err
	}
	collectives := s.collectives(times)
	for _, c := range collectives {
		c.rank(s.Settings, times)
	}
	return collectives, confirm(collectives, measure)
}

// collectives leaves out a call that NCCL cannot run even by its own choice.
func (s Search) collectives(times map[Trial][]float64) (all []*Collective) {
	for i, call := range s.Calls {
		measured := times[Trial{i, Defaults}]
		if measured == nil {
			continue
		}
		name := call.Routine
		if s.Together {
			name = allRoutines
		}
		at := slices.IndexFunc(all, func(c *Collective) bool { return c.Routine == name })
		if at < 0 {
			at, all = len(all), append(all, &Collective{Routine: name, Unavailable: []Setting{}, jobsOwn: s.JobsOwn})
		}
		call.Time = stats.Median(measured)
		all[at].Calls, all[at].indices = append(all[at].Calls, call), append(all[at].indices, i)
	}
	return all
}

// timesOf returns each call's median time, or nil unless the setting ran them all.
func (c *Collective) timesOf(s Setting, times map[Trial][]float64) (medians []float64) {
	for _, call := range c.indices {
		measured := times[Trial{call, s}]
		if measured == nil {
			return nil
		}
		medians = append(medians, stats.Median(measured))
	}
	return medians
}

func (c *Collective) total(times []float64) (sum float64) {
	for i, time := range times {
		sum += c.Calls[i].Calls * time
	}
	return sum
}

// change is in percent. It is 0 where the default was too quick for the clock.
func change(time, byDefault float64) float64 {
	if byDefault == 0 {
		return 0
	}
	return 100 * (time/byDefault - 1)
}

func (c *Collective) mayRecommend(s Setting) bool { return s.safe() && (s.general() || c.jobsOwn) }

// rank totals each setting, and picks the leader. Of those that are close to the best, the leader is the
// one that leaves the most to NCCL.
func (c *Collective) rank(settings []Setting, times map[Trial][]float64) {
	c.DefaultTotal = c.total(c.timesOf(Defaults, times))
	for _, s := range settings {
		medians := c.timesOf(s, times)
		if medians == nil {
			c.Unavailable = append(c.Unavailable, s)
			continue
		}
		r := Result{Setting: s, Total: c.total(medians), Times: medians, Worst: -100}
		r.Change = change(r.Total, c.DefaultTotal)
		for i, time := range medians {
			r.Worst = max(r.Worst, change(time, c.Calls[i].Time))
		}
		c.Settings = append(c.Settings, r)
	}
	slices.SortStableFunc(c.Settings, func(a, b Result) int { return cmp.Compare(a.Total, b.Total) })
	faster := slices.DeleteFunc(slices.Clone(c.Settings), func(r Result) bool { return !c.mayRecommend(r.Setting) || r.Change > -100*minGain })
	if len(faster) == 0 {
		return
	}
	best := faster[0].Total
	near := slices.DeleteFunc(faster, func(r Result) bool { return r.Total > best*(1+minGain) })
	leader := slices.MinFunc(near, func(a, b Result) int { return a.forced() - b.forced() })
	c.Leader = &Leader{Setting: leader.Setting}
}

// confirm measures each leader beside the defaults, since the best of many noisy totals looks faster than
// it is. Each round has new communicators, whose routes through the fabric may differ.
func confirm(collectives []*Collective, measure Measure) error {
	for round := range confirmRounds {
		open := slices.DeleteFunc(slices.Clone(collectives), func(c *Collective) bool { return c.Leader == nil || c.Leader.lost() })
		if len(open) == 0 {
			break
		}
		var trials []Trial
		for _, c := range open {
			pair := [2]Setting{Defaults, c.Leader.Setting}
			for _, call := range c.indices {
				trials = append(trials, Trial{call, pair[round%2]}, Trial{call, pair[1-round%2]})
			}
		}
		times, err := measure(trials)
		if err != nil {
			return err
		}
		for _, c := range open {
			c.score(times)
		}
	}
	for _, c := range collectives {
		if c.Leader != nil && !c.Leader.lost() {
			c.Recommended = &c.Leader.Setting
		}
	}
	return nil
}

// score counts a round that NCCL refused as lost.
func (c *Collective) score(times map[Trial][]float64) {
	l := c.Leader
	var percent float64
	if own := c.timesOf(l.Setting, times); own != nil {
		percent = change(c.total(own), c.total(c.timesOf(Defaults, times)))
	}
	if percent <= -100*minGain {
		l.Wins++
	}
	l.Rounds = append(l.Rounds, percent)
	l.Change = stats.Median(l.Rounds)
}

func (l *Leader) lost() bool { return len(l.Rounds)-l.Wins > maxLosses }
