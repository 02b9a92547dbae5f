package measure

import (
	"encoding/json"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/fault"
	"gocomm/internal/job"
)

// Options are shared by the commands that open a backend.
type Options struct {
	Backend backend.Options
	// Timeout is how long a rank may go without progress, and StartupTimeout is the same while it
	// connects. 0 is no limit.
	Timeout, StartupTimeout time.Duration
}

// SameOptions returns an error unless every rank passes values that have the same JSON. Ranks with
// different options would make different calls, and hang.
func SameOptions(j *job.Job, options ...any) error {
	own, err := json.Marshal(options)
	if err != nil {
		return err
	}
	first, err := job.Broadcast(j, string(own))
	if err == nil && first != string(own) {
		err = fault.Usage.Errorf("the options differ from rank 0's; give every rank the same ones")
	}
	return j.Agree(err)
}

// MinCapacity returns the least memory that any rank has for buffers.
func MinCapacity(j *job.Job, comm backend.Comm) (int64, error) {
	own, err := comm.Capacity()
	if err != nil {
		return 0, err
	}
	negated, err := j.Max(-float64(own))
	if err != nil {
		return 0, err
	}
	return int64(-negated[0]), nil
}
