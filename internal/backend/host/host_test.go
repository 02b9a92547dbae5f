package host

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/job/bootstrap"
)

// These tests run on one rank of the machine's MPI. The conformance suite in internal/e2e has several.
var (
	opened backend.Backend
	world  backend.Comm
)

func TestMain(m *testing.M) {
	j, err := job.Start(job.Options{AnyThread: true})
	if err == nil {
		opened, err = Open(j, backend.Options{})
	}
	if err == nil {
		world, err = opened.Connect(j.World())
	}
	if err == nil {
		m.Run()
		err = errors.Join(world.Close(), j.Finish())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// outOfPlace returns a call on the values 1 to 8, and a function that says whether they have arrived.
func outOfPlace(t *testing.T, r routine.Routine, of dtype.Type, op dtype.Op) (call backend.Call, arrived func() bool) {
	call = backend.Call{Routine: r, Count: 8, Type: of, Op: op}
	input := make([]byte, call.BlockBytes())
	for i := range call.Count {
		of.Put(input[i*of.Size():], float64(i+1))
	}
	memory, err := world.Alloc(2 * call.BlockBytes())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = memory.Free() })
	if err := errors.Join(memory.Zero(0, 2*call.BlockBytes()), memory.Write(0, input)); err != nil {
		t.Fatal(err)
	}
	call.Send, call.Recv = memory.Address(), memory.Address()+uintptr(call.BlockBytes())
	return call, func() bool {
		output := make([]byte, len(input))
		return memory.Read(call.BlockBytes(), output) == nil && bytes.Equal(output, input)
	}
}

func TestEveryRoutineTypeAndOpCopiesOnOneRank(t *testing.T) {
	for _, r := range routine.All() {
		for _, of := range dtype.Types() {
			for _, op := range dtype.Ops() {
				call, arrived := outOfPlace(t, r, of, op)
				if err := world.Do(call); err != nil || !arrived() {
					t.Errorf("%s of %s with %s: %v", r, of, op, err)
				}
			}
		}
	}
}

func TestEveryKindOfBatchMakesItsCalls(t *testing.T) {
	for _, wait := range []backend.Wait{backend.WaitAtEnd, backend.WaitEachCall, backend.BarrierEachCall, backend.BarrierEachGroup} {
		for _, perGroup := range []int64{0, 2} {
			call, arrived := outOfPlace(t, routine.AllReduce, dtype.Float32, dtype.Sum)
			if _, err := world.Time(backend.Batch{Call: call, Calls: 3, Style: backend.Style{Wait: wait, CallsPerGroup: perGroup}}); err != nil || !arrived() {
				t.Errorf("wait %d in groups of %d: %v", wait, perGroup, err)
			}
		}
	}
}

func TestWaitingForAStartedCallFinishesThoseBeforeIt(t *testing.T) {
	first, firstArrived := outOfPlace(t, routine.AllGather, dtype.Int8, dtype.Sum)
	second, secondArrived := outOfPlace(t, routine.ReduceScatter, dtype.Bfloat16, dtype.Avg)
	_, firstErr := world.Start(first)
	request, secondErr := world.Start(second)
	if err := errors.Join(firstErr, secondErr, world.Wait(request)); err != nil || !firstArrived() || !secondArrived() {
		t.Errorf("%v, and arrived: %v, %v", err, firstArrived(), secondArrived())
	}
	if _, err := world.Start(backend.Call{Routine: routine.Hypercube}); err == nil {
		t.Error("a hypercube was started")
	}
}

func TestACountThatMPICannotTakeIsWidenedOrRefused(t *testing.T) {
	huge := backend.Call{Routine: routine.Broadcast, Type: dtype.Bfloat16, Count: math.MaxInt32 + 1}
	if err := world.Supports(huge); err != nil {
		t.Error(err)
	}
	huge.Routine = routine.AllReduce // with gocomm's own op, whose count is an int in every MPI
	if err := world.Supports(huge); err == nil || !strings.Contains(err.Error(), "count is too large") {
		t.Errorf("got %v", err)
	}
}

func TestBuffersBeyondTheHostsMemoryDoNotFit(t *testing.T) {
	call := backend.Call{Routine: routine.AllReduce, Type: dtype.Int8, Count: 1024}
	if small, huge := world.Fits(call, 1024), world.Fits(call, 1<<50); small != nil || huge == nil {
		t.Errorf("1 KiB: %v; 1 PiB: %v", small, huge)
	}
}

func TestTheEstimateHasTheSpareBufferOfAReduceUnderOldMPICH(t *testing.T) {
	const message = 1 << 30
	estimate := func(version string, root int) (peak, total float64) {
		c := comm{process: &process{job: &job.Job{MPIVersion: version}}, group: world.(*comm).group}
		c.job.LocalSize = 4
		return c.estimate(backend.Call{Routine: routine.Reduce, Type: dtype.Int8, Count: message, Root: root}, message)
	}
	usualPeak, usualTotal := estimate("Open MPI 4.1.4", 1)
	for _, tc := range []struct {
		version string
		root    int
		spare   float64
	}{{"MPICH 4.0.2", 1, message}, {"MPICH 4.0.2", 0, 0}, {"MPICH 5.0.0", 1, 0}} {
		if peak, total := estimate(tc.version, tc.root); peak-usualPeak != tc.spare || total-usualTotal != tc.spare {
			t.Errorf("%+v: the peak has %g bytes more, and the host %g", tc, peak-usualPeak, total-usualTotal)
		}
	}
}

func TestARepeatedCallIsPreparedAgainWhenItsScratchMemoryHasGone(t *testing.T) {
	call, arrived := outOfPlace(t, routine.AllGather, dtype.Int32, dtype.Sum)
	call.Rows = 2
	first := world.Do(call)
	world.Trim()
	if err := errors.Join(first, world.Do(call)); err != nil || !arrived() {
		t.Errorf("%v, and arrived: %v", err, arrived())
	}
}

func TestRepeatMakesTheLatestCallAgain(t *testing.T) {
	earlier, earlierArrived := outOfPlace(t, routine.AllReduce, dtype.Int8, dtype.Sum)
	for _, r := range []routine.Routine{routine.AllGather, routine.AllToAllV} {
		for name, between := range map[string]func(){
			"nothing": func() {},
			"a trim":  world.Trim,
			// On one rank, Start would finish the call at once.
			"a queued call": func() { world.(*comm).queue.push([]backend.Call{earlier}) },
		} {
			call, arrived := outOfPlace(t, r, dtype.Int32, dtype.Sum)
			if r == routine.AllGather {
				call.Rows = 2
			}
			err := world.Do(call)
			between()
			clear(unsafe.Slice((*byte)(unsafe.Add(nil, call.Recv)), call.BlockBytes()))
			if err := errors.Join(err, world.(backend.Repeater).Repeat()); err != nil || !arrived() {
				t.Errorf("%s, with %s between: %v, and arrived: %v", r, name, err, arrived())
			}
			if len(world.(*comm).queue.lengths) > 0 {
				t.Errorf("%s overtook %s", r, name)
			}
		}
	}
	if !earlierArrived() {
		t.Error("the queued call was lost")
	}
}

func TestOnlyTensorsUnderMPICHGetOurSum(t *testing.T) {
	tensor := backend.Call{Routine: routine.ReduceScatter, Type: dtype.Float32, Op: dtype.Avg, Count: 8, Rows: 1}
	mpich := &reductions{sumsSlowly: true}
	if !mpich.faster(tensor, 2) || new(reductions).faster(tensor, 2) {
		t.Error("the choice does not follow the library")
	}
	for name, change := range map[string]func(*backend.Call){
		"a plain collective":    func(c *backend.Call) { c.Rows = 0 },
		"integers":              func(c *backend.Call) { c.Type = dtype.Int32 },
		"a maximum":             func(c *backend.Call) { c.Op = dtype.Max },
		"a count beyond an int": func(c *backend.Call) { c.Count = 1 << 30 },
	} {
		call := tensor
		change(&call)
		if mpich.faster(call, 2) {
			t.Errorf("%s gets our sum", name)
		}
	}
}

// Verification finds the method by a type assertion, and without it only gets slower.
var _ interface{ Contents() []byte } = memory{}

func TestAGroupWithoutMPIIsRefused(t *testing.T) {
	if _, err := opened.Connect(bootstrap.InMemory("h")[0]); err == nil || !strings.Contains(err.Error(), "need MPI") {
		t.Errorf("got %v", err)
	}
}
