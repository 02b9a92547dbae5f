package collectives

import (
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
)

func TestAGroupIsRefusedExactlyWhenACallWritesWhatAnotherUses(t *testing.T) {
	const length = 24
	type transfer struct {
		from, to int
		receives bool
	}
	rapid.Check(t, func(r *rapid.T) {
		transfers := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) transfer {
			from := rapid.IntRange(0, length).Draw(r, "from")
			return transfer{from, rapid.IntRange(from, min(from+8, length)).Draw(r, "to"), rapid.Bool().Draw(r, "receives")}
		}), 0, 6).Draw(r, "transfers")
		c, end := FromBackend(&fakeComm{fakeGroup: &fakeGroup{size: 2}, fakeHeap: new(fakeHeap)})
		whole, conflict := must(c.Alloc(Int32, length)), false
		var calls []Call
		for i, a := range transfers {
			describe := map[bool]func(*Buffer, int) Call{false: SendCall, true: RecvCall}[a.receives]
			calls = append(calls, describe(must(whole.Slice(a.from, a.to)), 1))
			for _, b := range transfers[:i] {
				conflict = conflict || max(a.from, b.from) < min(a.to, b.to) && (a.receives || b.receives)
			}
		}
		_, err := c.GroupAsync(calls...)
		check(end(false))
		if (err != nil) != conflict || conflict && !strings.Contains(err.Error(), "overlap") {
			r.Errorf("got %v; there is a conflict: %v", err, conflict)
		}
	})
}

func TestAProgramCannotDisturbAGroup(t *testing.T) {
	for name, disturb := range map[string]func(c *Comm, in *Tensor){
		"reading a result":  func(*Comm, *Tensor) {},
		"writing the input": func(_ *Comm, in *Tensor) { check(CopyIn(in, []int32{-1})) },
		"freeing the input": func(_ *Comm, in *Tensor) { check(in.Free()) },
		"another communicator": func(c *Comm, in *Tensor) {
			check(must(c.Split(0, c.Rank())).Group(AllReduceCall(in.Buffer(), in.Buffer(), Sum)))
		},
	} {
		onRanks(t, 2, func(c *Comm, _ *fakeComm) {
			in, sum, all := counting(c, 1+c.Rank(), 1), must(c.NewTensor(Int32, 1)), must(c.NewTensor(Int32, 2))
			request := must(c.GroupAsync(AllReduceCall(in.Buffer(), sum.Buffer(), Sum), AllGatherCall(in.Buffer(), all.Buffer())))
			if must(request.Done()) {
				t.Error("it is done before it has run")
			}
			disturb(c, in)
			holds(t, name, all, []int{2}, 1, 2)
			holds(t, name, sum, []int{1}, 3)
		})
	}
}

func TestABarriersMemoryIsFreedWithItsCommunicator(t *testing.T) {
	fakes := onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		check(c.Barrier())
		must(c.BarrierAsync())
	})
	if fakes[0].finished != 2 || fakes[0].live.Load() != 0 {
		t.Errorf("%d calls finished, and %d allocations are left", fakes[0].finished, fakes[0].live.Load())
	}
}

func TestGoroutinesMayMakeBarriersAtOnce(t *testing.T) {
	const goroutines = 8
	fakes := onRanks(t, 1, func(c *Comm, _ *fakeComm) {
		var running sync.WaitGroup
		for range goroutines {
			running.Add(1)
			go func() {
				defer running.Done()
				must(c.BarrierAsync())
				check(c.Barrier())
			}()
		}
		running.Wait()
	})
	if fakes[0].finished != 2*goroutines {
		t.Errorf("%d calls finished", fakes[0].finished)
	}
}

func TestOneRanksResultOutlivesItsWrappedInput(t *testing.T) {
	for name, out := range map[string]Output{"a new result": nil, "a named result": Named("result")} {
		onRanks(t, 1, func(c *Comm, fake *fakeComm) {
			own := must(c.wrap(Int32, 2, func() (backend.Memory, error) { return fake.Alloc(8) }))
			in, memory := must(own.Tensor(2)), own.memory.(fakeMemory)
			check(CopyIn(in, []int32{1, 2}))
			result := must(c.AllGatherAxis(in, FirstAxis, out))
			check(own.Free())
			memory.spoil() // it is the owner's again
			holds(t, name, result, []int{2}, 1, 2)
		})
	}
}

func TestOneRankAsksForASumInPlaceOfAnAverage(t *testing.T) {
	for ranks, want := range map[int]dtype.Op{1: dtype.Sum, 2: dtype.Avg} {
		fakes := onRanks(t, ranks, func(c *Comm, _ *fakeComm) {
			check(c.AllReduce(must(c.Alloc(Float32, 1)), must(c.Alloc(Float32, 1)), Avg))
		})
		if got := fakes[0].started[0][0].Op; got != want {
			t.Errorf("%d ranks ask for %s, want %s", ranks, got, want)
		}
	}
}
