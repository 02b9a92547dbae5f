package job

import (
	"encoding/json"
	"errors"
	"math"
)

// Max returns the maximum over ranks of each value, of which there may be two. It costs one allreduce.
func (j *Job) Max(values ...float64) ([]float64, error) { return j.vote(nil, values...) }

// Any reports whether a condition holds on any rank.
func (j *Job) Any(condition bool) (bool, error) {
	highest, err := j.Max(boolToFloat(condition))
	return err == nil && highest[0] > 0, err
}

func boolToFloat(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Sum returns the sum over ranks of each value. It costs two allreduces.
func (j *Job) Sum(values ...float64) ([]float64, error) {
	if err := j.Agree(nil); err != nil {
		return nil, err
	}
	sums, err := j.world.Sum(values...)
	j.must(err)
	return sums, nil
}

// MinMaxSum leaves out the ranks whose value does not count. It costs two allreduces.
func (j *Job) MinMaxSum(value float64, counts bool) (lowest, highest, sum float64, err error) {
	negated, own := -value, value
	if !counts {
		negated, own, value = math.Inf(-1), math.Inf(-1), 0
	}
	extremes, err := j.Max(negated, own)
	if err != nil {
		return 0, 0, 0, err
	}
	sums, err := j.world.Sum(value)
	j.must(err)
	return -extremes[0], extremes[1], sums[0], nil
}

// Gather returns every rank's value on rank 0, and nil on the others. Values travel as JSON.
func Gather[T any](j *Job, value T) ([]T, error) {
	if err := j.Agree(nil); err != nil {
		return nil, err
	}
	return gather(j, value), nil
}

// Broadcast returns rank 0's value on every rank.
func Broadcast[T any](j *Job, value T) (T, error) {
	if err := j.Agree(nil); err != nil {
		return value, err
	}
	return broadcast(j, value), nil
}

// Decide calls decide on rank 0 with every rank's value, and returns its result on every rank.
func Decide[T, V any](j *Job, value T, decide func(all []T) V) (V, error) {
	var result V
	all, err := Gather(j, value)
	if err != nil {
		return result, err
	}
	if j.Rank == 0 {
		result = decide(all)
	}
	return broadcast(j, result), nil
}

// Require is Decide for a function that returns what is wrong with the job as a whole, or "".
func Require[T any](j *Job, value T, decide func(all []T) string) error {
	problem, err := Decide(j, value, decide)
	if problem != "" {
		return errors.New(problem)
	}
	return err
}

func gather[T any](j *Job, value T) (all []T) {
	texts, err := j.world.Gather(j.encode(value))
	j.must(err)
	for _, text := range texts {
		all = append(all, decode[T](j, text))
	}
	return all
}

func broadcast[T any](j *Job, value T) T {
	text, err := j.world.Broadcast(j.encode(value))
	j.must(err)
	return decode[T](j, text)
}

func (j *Job) encode(value any) []byte {
	text, err := json.Marshal(value)
	j.must(err)
	return text
}

func decode[T any](j *Job, text []byte) T {
	var value T
	j.must(json.Unmarshal(text, &value))
	return value
}
