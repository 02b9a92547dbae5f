package bench

import (
	"fmt"

	"gocomm/internal/coll/routine"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/measure/verify"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

type finding struct {
	Host string
	verify.Mismatch
}

// check makes one more call, the way the timed ones were made but on known data, and gives the
// row the number of wrong elements over all ranks.
func (r *runner) check(pt point, buffers *buffers, row *results.Row) error {
	batch := buffers.batch(pt)
	batch.Calls, batch.GraphLaunches, batch.Once = 1, min(r.config.GraphLaunches, 1), true
	c := verify.Case{Call: batch.Call, Member: pt.member(), SendMemory: buffers.source(pt), RecvMemory: buffers.recv}
	if pt.idle() {
		c = verify.Case{Member: routine.Member{Ranks: 1}, SendMemory: c.SendMemory, RecvMemory: c.RecvMemory} // of no elements
	}
	if err := r.job.Agree(r.checker.Fill(c)); err != nil {
		return err
	}
	if _, err := r.time(pt, batch); err != nil {
		return err
	}
	mismatch, err := r.checker.Check(c)
	if err != nil {
		return err
	}
	if err := buffers.zero(pt); err != nil {
		return err
	}
	total, err := r.job.Sum(float64(mismatch.Elements), float64(min(mismatch.Elements, 1)))
	if err != nil {
		return err
	}
	row.Wrong, row.WrongRanks = results.Some(int64(total[0])), int(total[1])
	if row.IsWrong() && r.wrongData == nil { // said at once, in case the run never reaches its end
		message, err := job.Decide(r.job, finding{r.job.Hostname, mismatch}, describe)
		if err != nil {
			return err
		}
		r.wrongData = gate.WrongData.Because("%s in %s: %s", results.WrongDataError, pt, message).Err()
		r.recorder.Warn(r.wrongData.Error())
	}
	return nil
}

func describe(all []finding) string {
	var ranks []int
	var elements int64
	for rank, f := range all {
		if f.Elements > 0 {
			ranks, elements = append(ranks, rank), elements+f.Elements
		}
	}
	first := all[ranks[0]]
	return fmt.Sprintf("%s on %s; the first on rank %d is at index %d: got %s, want %s",
		words.Count(int(elements), "element"), job.Name(ranks, func(rank int) string { return all[rank].Host }),
		ranks[0], first.Index, first.Got, first.Want)
}
