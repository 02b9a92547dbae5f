package check

import (
	"cmp"
	"errors"
	"io"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
	"gocomm/internal/topo/fabric"
)

// GivenThresholds are those of the command line. Each overrides that of a saved check, unless it is 0.
type GivenThresholds struct {
	Tolerance, MinBusBW, MinEfficiency, Oversubscription float64
	Expected                                             results.Expected
	Strict                                               bool
	// Baseline and Topology name a file, or are nil.
	Baseline, Topology *string
	// Open passes the named file to read, and names the file in any error.
	Open func(name string, read func(io.Reader) error) error
}

// Override sets the thresholds that need no file.
func (g GivenThresholds) Override(t *results.Thresholds) {
	t.Tolerance = cmp.Or(g.Tolerance, t.Tolerance)
	t.MinBusBW = cmp.Or(g.MinBusBW, t.MinBusBW)
	t.MinEfficiency = cmp.Or(g.MinEfficiency, t.MinEfficiency)
	t.Oversubscription = cmp.Or(g.Oversubscription, t.Oversubscription)
	t.Expected = cmp.Or(g.Expected, t.Expected)
	t.Strict = g.Strict || t.Strict
}

// ReadFiles sets the baseline and returns the topology, as far as they were given.
func (g GivenThresholds) ReadFiles(t *results.Thresholds) (topology *fabric.Topology, err error) {
	if g.Topology != nil {
		err = g.Open(*g.Topology, func(r io.Reader) (err error) {
			topology, err = fabric.Read(r)
			return err
		})
	}
	return topology, errors.Join(err, g.readBaseline(t, topology))
}

func (g GivenThresholds) readBaseline(t *results.Thresholds, topology *fabric.Topology) error {
	if g.Baseline == nil {
		return nil
	}
	var baseline gate.Baseline
	if err := g.Open(*g.Baseline, func(r io.Reader) (err error) {
		baseline, err = gate.ReadBaseline(r, routine.AllReduce.String())
		return err
	}); err != nil {
		return err
	}
	if baseline.Check != nil && topology != nil {
		_ = locateSaved(topology, baseline.Check) // it may be of other hosts
	}
	if baseline.Check != nil {
		*baseline.Check = diagnose.Diagnose(*baseline.Check)
	}
	t.BaselineFlaw = baseline.Flaw()
	t.Baseline, t.BaselineBackend = baseline.References()
	if len(t.Baseline) == 0 && t.BaselineFlaw == "" {
		return fault.Usage.Errorf("%q: the baseline has no bandwidth to compare with; give a check, or an allreduce benchmark that states its ranks", *g.Baseline)
	}
	return nil
}

// From diagnoses a saved check, or a CSV of pairs.
func From(name string, given GivenThresholds) (results.Check, error) {
	var c *results.Check
	if err := given.Open(name, func(r io.Reader) (err error) {
		c, err = reader.ReadCheck(r)
		return err
	}); err != nil {
		return results.Check{}, err
	}
	given.Override(&c.Thresholds)
	topology, err := given.ReadFiles(&c.Thresholds)
	if err == nil && topology != nil {
		err = locateSaved(topology, c)
	}
	if err != nil {
		return results.Check{}, err
	}
	if err := gate.SameBackend(c.Thresholds, c.Backend); err != nil {
		return results.Check{}, err
	}
	return diagnose.Diagnose(*c), nil
}
