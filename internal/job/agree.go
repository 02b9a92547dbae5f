package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/fault"
	"gocomm/internal/words"
)

// maxCauses is how many different errors one message quotes.
const maxCauses = 3

// maxValues is how many values a vote can carry.
const maxValues = 2

// agreed is an error that every rank holds.
type agreed struct{ error }

func (a agreed) Unwrap() error { return a.error }

type rankError struct {
	Host, Message string
}

// Agree returns nil if every rank passed nil. Otherwise every rank gets the same error, which names
// the causes and the ranks that had them. An error that is already agreed passes straight through.
func (j *Job) Agree(local error) error {
	if errors.As(local, new(agreed)) {
		return local
	}
	_, err := j.vote(local)
	return err
}

// vote is one allreduce of the exit code and the values, which returns the maximum of each. All votes have
// one length, so that a rank that has failed can take part in whichever vote the others have reached.
func (j *Job) vote(local error, values ...float64) ([]float64, error) {
	own := rankError{Host: j.Hostname}
	if local != nil {
		own.Message = local.Error()
		j.Failing(local)
	}
	packed := [1 + maxValues]float64{float64(fault.CodeOf(j.withExitCode(local)))}
	copy(packed[1:1+len(values)], values)
	highest, err := j.world.Max(packed[:]...)
	j.must(err)
	code := fault.Code(highest[0])
	if code == fault.Success {
		j.Watchdog.Beat()
		return highest[1 : 1+len(values)], nil
	}
	j.Failing(nil)
	return nil, agreed{code.Errorf("%s", broadcast(j, summarize(gather(j, own))))}
}

// During says what this rank was doing when it met err. An agreed error already says so.
func During(doing string, err error) error {
	if errors.As(err, new(agreed)) {
		return err
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// must aborts when the ranks cannot even tell each other of an error.
func (j *Job) must(err error) {
	if err != nil {
		j.abort(j.withRank(err))
	}
}

// Failing has the job abort with err, unless this rank calls it with nil within seconds.
func (j *Job) Failing(err error) { j.Watchdog.Failing(j.withRank(err)) }

func (j *Job) withRank(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rank %d on %s: %w", j.Rank, j.Hostname, err)
}

// summarize makes one message of all ranks' errors, saying each cause once.
func summarize(errs []rankError) string {
	var causes []string
	ranksOf := map[string][]int{}
	for rank, c := range errs {
		if c.Message == "" {
			continue
		}
		if ranksOf[c.Message] == nil {
			causes = append(causes, c.Message)
		}
		ranksOf[c.Message] = append(ranksOf[c.Message], rank)
	}
	var parts []string
	for i, cause := range causes {
		ranks := ranksOf[cause]
		if len(ranks) == len(errs) {
			return cause
		}
		if i == maxCauses {
			parts = append(parts, "and "+words.Count(len(causes)-i, "other error"))
			break
		}
		parts = append(parts, Name(ranks, func(rank int) string { return errs[rank].Host })+": "+cause)
	}
	return strings.Join(parts, "; ")
}

// Name returns "ranks 2-3 on h2" for ascending ranks.
func Name(ranks []int, hostOf func(rank int) string) string {
	hosts := make([]string, len(ranks))
	for i, rank := range ranks {
		hosts[i] = hostOf(rank)
	}
	slices.Sort(hosts)
	return words.Ranks(ranks) + " on " + words.List(slices.Compact(hosts))
}
