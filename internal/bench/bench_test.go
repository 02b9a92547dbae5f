package bench

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/backend/backendtest"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/workload/pattern"
)

// outcome is a run in process. It is rank 0's recorder.
type outcome struct {
	doc   results.Document
	rows  []results.Row
	left  []int
	err   error
	ranks []*backendtest.Backend
}

func (o *outcome) Record(doc results.Document, added []results.Row, left int) error {
	o.doc, o.rows = doc, append(o.rows, added...)
	if len(added) > 0 {
		o.left = append(o.left, left)
	}
	return nil
}

func (o *outcome) sizes() (sizes []int64) {
	for _, row := range o.doc.Results {
		sizes = append(sizes, row.Bytes)
	}
	return sizes
}

func (o *outcome) wantError(t *testing.T, code fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(o.err) != code || !strings.Contains(o.err.Error(), text) {
		t.Errorf("got %v (%d), want %q (%d)", o.err, fault.CodeOf(o.err), text, code)
	}
}

type fataler interface{ Fatalf(string, ...any) }

// launch runs a source on one host. A call takes rank+1 ms, unless setUp changes that.
func launch(t fataler, ranks int, options Options, source Source, setUp func(rank int, b *backendtest.Backend, o *Options)) *outcome {
	o := &outcome{ranks: make([]*backendtest.Backend, ranks)}
	errs := backendtest.Launch(slices.Repeat([]string{"h"}, ranks), func(j *job.Job) error {
		b, own := &backendtest.Backend{Elapsed: func(batch backend.Batch) (time.Duration, error) {
			return time.Duration(batch.Calls*int64(j.Rank+1)) * time.Millisecond, nil
		}}, options
		o.ranks[j.Rank] = b
		if setUp != nil {
			setUp(j.Rank, b, &own)
		}
		return run(j, own, source, o, func(j *job.Job, _ backend.Options) (backend.Comm, error) { return b.Connect(j.World()) })
	})
	o.err = errs[0]
	for rank, err := range errs {
		if (err == nil) != (o.err == nil) || err != nil && err.Error() != o.err.Error() {
			t.Fatalf("rank 0 ended with %v, and rank %d with %v", o.err, rank, err)
		}
	}
	return o
}

func sweepOf(first, last int64, routines ...routine.Routine) Sweep {
	return Sweep{
		Routines: routines, Types: []dtype.Type{dtype.Float32}, Ops: []dtype.Op{dtype.Sum},
		Placements: []string{results.InPlace}, Sizes: bw.Sweep{Min: first, Max: last, Factor: 2},
	}
}

func TestEveryRoutineIsTimedVerifiedAndFreed(t *testing.T) {
	sweep := sweepOf(96, 96, routine.All()...)
	sweep.Placements = []string{results.OutOfPlace, results.InPlace}
	o := launch(t, 3, Options{Checks: 1, Root: 1}, sweep, nil)
	if o.err != nil || !o.doc.Complete || len(o.rows) != 16 || !cmp.Equal(o.rows, o.doc.Results) {
		t.Fatalf("%v, with %d rows: %+v", o.err, len(o.rows), o.doc)
	}
	for i, row := range o.rows {
		if row.Time != 2000 || row.TimeMin != 1000 || row.TimeMax != 3000 || row.Statistic != "median" || *row.Wrong != 0 || o.left[i] != 15-i {
			t.Errorf("%+v, with %d left", row, o.left[i])
		}
	}
	for rank, b := range o.ranks {
		if b.Allocated != 0 {
			t.Errorf("rank %d kept %d allocations", rank, b.Allocated)
		}
	}
}

func TestAPointIsWarmedUpTimedAndVerifiedInThatOrder(t *testing.T) {
	var calls []int64
	o := launch(t, 2, Options{Warmup: 5, Iters: 7, Checks: 1}, sweepOf(64, 128, routine.AllReduce), func(rank int, b *backendtest.Backend, _ *Options) {
		b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
			if rank == 1 {
				calls = append(calls, batch.Calls)
			}
			return 14 * time.Microsecond, nil
		}
	})
	if o.err != nil || !slices.Equal(calls, []int64{5, 7, 1, 5, 7, 1}) || o.rows[0].Time != 2 || o.rows[0].Statistic != "mean" {
		t.Errorf("%v: batches of %v gave %+v", o.err, calls, o.rows)
	}
}

func TestOnlyTheDefaultWarmUpOfLongCallsIsCutShort(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		want    []int64
		limit   float64
	}{
		"by default": {Options{Warmup: 5, WarmupIsDefault: true}, []int64{1, 1, 1, 1}, 10_000},
		"-w 5":       {Options{Warmup: 5}, []int64{5, 1, 1, 1}, 0},
		"-n 2":       {Options{Warmup: 5, WarmupIsDefault: true, Iters: 2}, []int64{5, 2}, 0},
	} {
		var calls [2][]int64
		o := launch(t, 2, c.options, sweepOf(64, 64, routine.AllReduce), func(rank int, b *backendtest.Backend, _ *Options) {
			b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
				calls[rank] = append(calls[rank], batch.Calls)
				return time.Duration(batch.Calls) * []time.Duration{time.Millisecond, time.Second}[rank], nil
			}
		})
		if o.err != nil || !slices.Equal(calls[0], c.want) || !slices.Equal(calls[1], c.want) || o.doc.Method.WarmupLimit != c.limit {
			t.Errorf("%s: %v, batches of %v, and a limit of %v", name, o.err, calls, o.doc.Method.WarmupLimit)
		}
	}
}

func TestOnlyTimedBatchesPause(t *testing.T) {
	var pauses []time.Duration
	o := launch(t, 1, Options{Warmup: 5, Checks: 1}, sweepOf(64, 64, routine.AllReduce), func(_ int, b *backendtest.Backend, _ *Options) {
		b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
			pauses = append(pauses, batch.Pause)
			return time.Second, nil
		}
	})
	if o.err != nil || !slices.Equal(pauses, []time.Duration{0, sysmonPause, sysmonPause, sysmonPause, 0}) {
		t.Errorf("%v: pauses of %v", o.err, pauses)
	}
}

func TestRanksStopTogetherHoweverTheirOwnTimesVary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const ranks = 3
		perCall := float64(int64(1) << rapid.IntRange(6, 26).Draw(t, "log2 of nanoseconds"))
		noise := rapid.SliceOfN(rapid.Float64Range(0, 1), ranks, ranks).Draw(t, "each rank's noise")
		seed := rapid.Uint64().Draw(t, "seed")
		var calls [ranks][]int64
		options := Options{Warmup: 5, WarmupIsDefault: true, Checks: 1}
		o := launch(t, ranks, options, sweepOf(64, 128, routine.AllReduce), func(rank int, b *backendtest.Backend, _ *Options) {
			random := rand.New(rand.NewPCG(seed, uint64(rank)))
			b.Elapsed = func(batch backend.Batch) (time.Duration, error) {
				calls[rank] = append(calls[rank], batch.Calls)
				return time.Duration(float64(batch.Calls) * perCall * (1 + noise[rank]*random.Float64())), nil
			}
		})
		if o.err != nil || !slices.Equal(calls[0], calls[1]) || !slices.Equal(calls[0], calls[2]) {
			t.Fatalf("%v: batches of %v", o.err, calls)
		}
		for _, row := range o.rows {
			if row.Wrong == nil || len(row.Samples) < 3 || len(row.Samples)%2 == 0 {
				t.Fatalf("%+v", row)
			}
		}
	})
}

func TestASweepsPointsAreDistinctAndWithinTheirSizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		each, ranks := rapid.SampledFrom(routine.All()).Draw(t, "routine"), rapid.IntRange(1, 40).Draw(t, "ranks")
		sweep := Sweep{Types: dtype.Types(), Ops: dtype.Ops()[:2], Placements: []string{results.OutOfPlace, results.InPlace}}
		sizes := []int64{rapid.Int64Range(0, 3000).Draw(t, "size")}
		for range 5 {
			sizes = append(sizes, sizes[len(sizes)-1]+rapid.Int64Range(1, 300).Draw(t, "step"))
		}
		seen := map[Point]bool{}
		for _, pt := range sweep.plan(new(Runner), &Layout{groups: groups.Strided(ranks, ranks, 1)}, each, sizes).Points {
			if seen[pt] || pt.Count == 0 || pt.Bytes() > sizes[5] || each.Blocks(ranks) > 1 && pt.BlockBytes()%16 != 0 {
				t.Fatalf("%v", pt)
			}
			seen[pt] = true
		}
	})
}

func TestAllRanksSkipWhatOneHasNoMemoryFor(t *testing.T) {
	limit := func(rank int, b *backendtest.Backend, _ *Options) { b.MaxBytes = []int64{0, 600, 300}[rank] }
	o := launch(t, 3, Options{}, sweepOf(128, 1024, routine.AllReduce), limit)
	if o.err != nil || o.doc.Complete || !slices.Equal(o.sizes(), []int64{128, 256}) {
		t.Fatalf("%v: %+v", o.err, o.doc)
	}
	if s := o.doc.Skipped[0]; s.Points != 2 || s.MinBytes != 512 || !strings.Contains(s.Reason, "rank 2 on h: not enough memory") {
		t.Errorf("%+v", s)
	}
	launch(t, 3, Options{}, sweepOf(512, 1024, routine.AllReduce), limit).wantError(t, fault.Failure, "nothing to measure")
	launch(t, 3, Options{Thresholds: gate.Thresholds{MinBusBW: 1e-9}}, sweepOf(128, 1024, routine.AllReduce), limit).
		wantError(t, fault.Failure, "memory")
}

func TestIdleRanksLearnOfSkipsAndStayOutOfTheTime(t *testing.T) {
	options := Options{Checks: 1, Groups: groups.Rule{Members: []int{1, 3}}}
	o := launch(t, 4, options, sweepOf(64, 64, routine.Gather, routine.AllReduce), func(_ int, b *backendtest.Backend, _ *Options) {
		b.Unsupported = []routine.Routine{routine.Gather}
	})
	if o.err != nil || len(o.rows) != 1 || o.rows[0].Time != 3000 || o.rows[0].TimeMin != 2000 || o.doc.Skipped[0].Routine != "gather" {
		t.Errorf("%v: %+v", o.err, o.doc)
	}
}

func TestEachGroupHasItsOwnTime(t *testing.T) {
	o := launch(t, 4, Options{Checks: 1, Groups: groups.Rule{Size: 2}}, sweepOf(64, 64, routine.AllGather), nil)
	if o.err != nil {
		t.Fatal(o.err)
	}
	if g := o.rows[0].Groups; o.rows[0].Time != 2500 || g[0].Time != 1500 || g[1].Time != 3500 || g[0].Outlier || !g[1].Outlier {
		t.Errorf("%+v", o.rows[0])
	}
}

func TestAnErrorInAnyBatchOfOneRankEndsEveryRank(t *testing.T) {
	for failing := range 6 {
		o := launch(t, 3, Options{Warmup: 1, Iters: 2, Checks: 1}, sweepOf(64, 128, routine.AllReduce), func(rank int, b *backendtest.Backend, _ *Options) {
			batches := 0
			b.Elapsed = func(backend.Batch) (time.Duration, error) {
				if batches++; rank == 2 && batches > failing {
					return 0, errors.New("link down")
				}
				return time.Millisecond, nil
			}
		})
		o.wantError(t, fault.Failure, "rank 2 on h: allreduce of ")
		if o.doc.Complete || len(o.rows) != failing/3 {
			t.Errorf("batch %d: %+v", failing, o.doc)
		}
	}
}

func TestWrongDataIsCountedAndTheRunGoesOn(t *testing.T) {
	o := launch(t, 3, Options{Checks: 1}, sweepOf(96, 192, routine.AllGather), func(rank int, b *backendtest.Backend, _ *Options) { b.Corrupt = rank > 0 })
	o.wantError(t, fault.WrongData, "2 elements on ranks 1-2 on h; the first on rank 1 is at index 0")
	if len(o.rows) != 2 || *o.rows[1].Wrong != 2 || o.rows[1].WrongRanks != 2 || !slices.Contains(o.doc.Warnings, o.err.Error()) {
		t.Errorf("%+v", o.doc)
	}
}

func TestRanksWithOtherOptionsAreNamed(t *testing.T) {
	launch(t, 3, Options{}, sweepOf(64, 64, routine.AllReduce), func(rank int, _ *backendtest.Backend, o *Options) { o.Warmup = int64(rank / 2) }).
		wantError(t, fault.Usage, "rank 2 on h: the options differ")
}

func TestAMissedThresholdIsRetriedTwice(t *testing.T) {
	for slowBatches, want := range []fault.Code{fault.Success, fault.Success, fault.Success, fault.Missed} {
		options := Options{Iters: 1, Thresholds: gate.Thresholds{MinBusBW: 0.5}}
		o := launch(t, 2, options, sweepOf(1000, 1000, routine.AllReduce), func(_ int, b *backendtest.Backend, _ *Options) {
			times := append(slices.Repeat([]time.Duration{time.Second}, slowBatches), time.Microsecond)
			b.Elapsed = func(backend.Batch) (took time.Duration, _ error) {
				took, times = times[0], times[1:]
				return took, nil
			}
		})
		if fault.CodeOf(o.err) != want || len(o.rows) != 1 {
			t.Errorf("%d slow batches: %v, with %d rows", slowBatches, o.err, len(o.rows))
		}
	}
}

func TestAReplayRunsEachRowInItsOwnGroups(t *testing.T) {
	file, err := pattern.Read(strings.NewReader("routine,size(B),nranks,calls\nallgather,64,2,10\nbroadcast,0,4,1\nallgather,4,3,1\n"), pattern.Defaults{Type: dtype.Float32})
	if err != nil {
		t.Fatal(err)
	}
	o := launch(t, 4, Options{Checks: 1}, Replay{Placements: []string{results.InPlace}, File: file}, nil)
	if o.err != nil || len(o.rows) != 2 {
		t.Fatalf("%v: %+v", o.err, o.doc)
	}
	if len(o.rows[0].Groups) != 2 || o.rows[0].Count != 8 || o.rows[1].GroupSize != 4 || o.rows[1].Count != 1 ||
		*o.doc.Pattern.Total != 11*2500 || !slices.Equal(o.doc.Skipped[0].Lines, []int{3}) {
		t.Errorf("%+v", o.doc)
	}
}

func TestAnOpenEndedProfileIsCompleteWhereMemoryEnds(t *testing.T) {
	profile := Profile{
		Routines: []routine.Routine{routine.AllReduce}, Type: dtype.Float32, Placement: results.InPlace,
		MinBytes: 4, MaxBytes: 1 << 20, Budget: time.Hour, OpenEnded: true,
	}
	o := launch(t, 2, Options{Checks: 1}, profile, func(_ int, b *backendtest.Backend, _ *Options) {
		b.MaxBytes = 5000
		b.Elapsed = func(batch backend.Batch) (time.Duration, error) { // with a step, to be refined
			return time.Duration(1+min(batch.Call.BlockBytes()/700, 1)) * 30 * time.Millisecond, nil
		}
	})
	if sizes := o.sizes(); o.err != nil || !o.doc.Complete || !slices.IsSorted(sizes) || slices.Max(sizes) != 4096 || len(sizes) <= 11 {
		t.Fatalf("%v: %v", o.err, sizes)
	}
	if m := o.doc.Models[0]; m.Alpha != 30_000 || *m.MedianError != 0 {
		t.Errorf("%+v", m)
	}
}
