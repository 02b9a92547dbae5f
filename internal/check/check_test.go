package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/backend/backendtest"
	"gocomm/internal/check/publish"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
)

// document has the fields of the check's JSON that these tests read.
type document struct {
	Verdict  string
	Suspects []struct{ Host string }
	Job      []measurement
	Pairs    []measurement
}

type measurement struct {
	BusBW float64 `json:"busbw_gb_s"`
	Error string
}

// isThirdHost allows for hosts that all have this machine's name.
func isThirdHost(name string) bool { return name == "c" || strings.HasSuffix(name, "#3") }

// atOneMBps keeps the sizes small.
func atOneMBps(batch backend.Batch) (time.Duration, error) {
	return time.Duration(batch.Calls*batch.Call.BlockBytes()) * time.Microsecond, nil
}

// launch checks four hosts of two ranks.
func launch(t *testing.T, setUp func(rank int, b *backendtest.Backend)) (doc document, code fault.Code) {
	for _, name := range []string{"NCCL_DEBUG", "NCCL_DEBUG_SUBSYS", "NCCL_DEBUG_FILE", "SLURMD_NODENAME"} {
		t.Setenv(name, "")
	}
	publisher, err := publish.NewPublisher(io.Discard, writer.Destination{Format: results.JSON})
	if err != nil {
		t.Fatal(err)
	}
	if err := publisher.Begin(); err != nil {
		t.Fatal(err)
	}
	var stdout bytes.Buffer
	config := Config{Thresholds: results.Thresholds{Tolerance: results.DefaultTolerance}}
	errs := backendtest.Launch(strings.Fields("a a b b c c d d"), func(j *job.Job) error {
		b := &backendtest.Backend{Elapsed: atOneMBps}
		setUp(j.Rank, b)
		return run(j, config, publisher, &stdout, io.Discard, func(*job.Job, backend.Options) (backend.Backend, error) { return b, nil })
	})
	for rank, err := range errs {
		if fault.CodeOf(err) != fault.CodeOf(errs[0]) {
			t.Fatalf("rank 0 ended with %v, and rank %d with %v", errs[0], rank, err)
		}
	}
	if err := json.Unmarshal(stdout.Bytes(), &doc); err != nil {
		t.Fatalf("%v, after %v", err, errs[0])
	}
	return doc, fault.CodeOf(errs[0])
}

// Every fourth batch of a call is twice as fast. Receivers, and odd ranks in an allreduce, take three times as long.
func TestAnAllreduceHasTheBenchmarksStatisticAndATransferItsBest(t *testing.T) {
	doc, code := launch(t, func(rank int, b *backendtest.Backend) {
		var repeats int
		var last backend.Call
		b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
			if batch.Call != last {
				repeats, last = 0, batch.Call
			}
			took, _ := atOneMBps(batch)
			if repeats++; repeats%4 == 0 {
				took /= 2
			}
			if batch.Call.Routine == routine.SendRecv && batch.Call.To == backend.NoPeer || batch.Call.Routine == routine.AllReduce && rank%2 == 1 {
				took *= 3
			}
			return took, nil
		}
	})
	if code != fault.Success || doc.Verdict != results.Healthy {
		t.Fatalf("exit code %d: %+v", code, doc)
	}
	if got, want := doc.Job[0].BusBW, 1e-3/2*routine.AllReduce.BusFactor(8); math.Abs(got/want-1) > 1e-9 {
		t.Errorf("the job has %v GB/s, want %v", got, want)
	}
	if got, want := doc.Pairs[0].BusBW, 1e-3*2/3; math.Abs(got/want-1) > 1e-9 {
		t.Errorf("a pair has %v GB/s, want %v", got, want)
	}
}

func TestNoCallIsLongerThanABatchAndATransferIsMadeFiveTimes(t *testing.T) {
	var largest int64
	transfers := map[int64]int{} // rank 0's, by size
	doc, _ := launch(t, func(rank int, b *backendtest.Backend) {
		b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
			if size := batch.Call.BlockBytes(); rank == 0 {
				largest = max(largest, size)
				if batch.Call.Routine == routine.SendRecv {
					transfers[size]++
				}
			}
			took, err := atOneMBps(batch)
			return took / 10, err
		}
	})
	// At 10 MB/s, 1 MiB fits in the job's batch of 200 ms, and 256 KiB in a pair's of 50 ms.
	if largest != 1<<20 {
		t.Errorf("the largest call had %d bytes", largest)
	}
	// Four are timed and one is verified, in both directions of three rounds. Two more find the size.
	if got := transfers[256<<10]; doc.Verdict != results.Healthy || got != 5*2*3+2 {
		t.Errorf("%s after %v", doc.Verdict, transfers)
	}
}

func TestTheHostOfABadRankIsTheOnlySuspect(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(b *backendtest.Backend)
		code   fault.Code
	}{
		"wrong data": {func(b *backendtest.Backend) { b.Corrupt = true }, fault.WrongData},
		"slow": {func(b *backendtest.Backend) {
			b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
				took, err := atOneMBps(batch)
				return 2 * took, err
			}
		}, fault.Missed},
	} {
		doc, code := launch(t, func(rank int, b *backendtest.Backend) {
			if rank == 5 {
				c.damage(b)
			}
		})
		if code != c.code || doc.Verdict != results.Unhealthy || len(doc.Suspects) != 1 || !isThirdHost(doc.Suspects[0].Host) {
			t.Errorf("%s: exit code %d: %+v", name, code, doc)
		}
	}
}

func TestAGroupStopsAtAFailureInAnyBatchAndTheOthersGoOn(t *testing.T) {
	for failing := range 12 {
		doc, code := launch(t, func(rank int, b *backendtest.Backend) {
			var batches int
			b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
				if batches++; rank == 5 && batches > failing {
					return 0, errors.New("link down")
				}
				return atOneMBps(batch)
			}
		})
		if code != fault.Missed || len(doc.Suspects) != 1 || !isThirdHost(doc.Suspects[0].Host) || doc.Job[0].BusBW == 0 {
			t.Fatalf("batch %d: exit code %d: %+v", failing, code, doc)
		}
		for _, pair := range doc.Pairs {
			if (pair.BusBW == 0) != (pair.Error == "rank 5: link down") {
				t.Fatalf("batch %d: %+v", failing, pair)
			}
		}
	}
}
