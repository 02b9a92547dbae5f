package bench

import (
	"errors"
	"os"
	"strings"

	"gocomm/internal/coll/algo"
	"gocomm/internal/results"
)

const (
	algoVariable  = "NCCL_ALGO"
	protoVariable = "NCCL_PROTO"
)

// rejects starts the reason for skipping a tuning.
const rejects = "NCCL rejects "

// tuning is an NCCL algorithm and protocol. An empty field leaves the user's setting in force.
type tuning struct{ algo, proto string }

func (t tuning) String() string {
	return strings.Trim(t.algo+"/"+t.proto, "/")
}

// apply sets the variables. NCCL reads them as it makes a communicator, and again to word a refusal.
func (t tuning) apply() error {
	set := func(name, value string) error {
		switch value {
		case "":
			return nil
		case algo.Default: // from 2.24, an empty list changes nothing
			value = ""
		}
		return os.Setenv(name, value)
	}
	return errors.Join(set(algoVariable, t.algo), set(protoVariable, t.proto))
}

// tunings returns every combination that was asked for, or else one that chooses nothing.
func (o Options) tunings() (all []tuning) {
	orNone := func(names []string) []string {
		if len(names) == 0 {
			return []string{""}
		}
		return names
	}
	for _, a := range orNone(o.Algos) {
		for _, p := range orNone(o.Protos) {
			all = append(all, tuning{a, p})
		}
	}
	return all
}

// reserveVariables sets the variables before NCCL has threads that read them: changing a value is safe
// beside such a thread, but adding a variable is not. No call that they affect runs under these values.
func (o Options) reserveVariables() error {
	var always tuning
	if o.Algos != nil {
		always.algo = "Ring"
	}
	if o.Protos != nil {
		always.proto = "Simple"
	}
	return always.apply()
}

// fastest picks among the rows that ran a point under different tunings. Any right one beats a wrong one.
func fastest(rows []results.Row) (best int) {
	for i, row := range rows {
		if rows[best].IsWrong() && !row.IsWrong() || rows[best].IsWrong() == row.IsWrong() && row.Time < rows[best].Time {
			best = i
		}
	}
	return best
}
