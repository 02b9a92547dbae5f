package collectives

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// must panics, since t.Fatal on one rank would leave the others waiting.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

// counting returns a tensor that holds first, first+1 and so on.
func counting(c *Comm, first int, shape ...int) *Tensor {
	values := make([]int32, product(shape))
	for i := range values {
		values[i] = int32(first + i)
	}
	return must(FromSlice(c, values, shape...))
}

func holds(t *testing.T, what string, got *Tensor, shape []int, want ...int32) {
	t.Helper()
	if values := must(ToSlice[int32](got)); !slices.Equal(got.Shape(), shape) || !slices.Equal(values, want) {
		t.Errorf("%s: got %v %v, want %v %v", what, got.Shape(), values, shape, want)
	}
}

func TestBufferCollectives(t *testing.T) {
	// Rank 0 sends 0 1 2 3, and rank 1 sends 10 11 12 13. The root is 1.
	for name, tc := range map[string]struct {
		call func(c *Comm, send, recv *Buffer) error
		want [2][]int32
	}{
		"allreduce":     {func(c *Comm, s, r *Buffer) error { return c.AllReduce(s, r, Sum) }, [2][]int32{{10, 12, 14, 16}, {10, 12, 14, 16}}},
		"reduce":        {func(c *Comm, s, r *Buffer) error { return c.Reduce(s, r, Sum, 1) }, [2][]int32{{0, 0, 0, 0}, {10, 12, 14, 16}}},
		"reducescatter": {func(c *Comm, s, r *Buffer) error { return c.ReduceScatter(s, r, Sum) }, [2][]int32{{10, 12}, {14, 16}}},
		"broadcast":     {func(c *Comm, s, r *Buffer) error { return c.Broadcast(s, r, 1) }, [2][]int32{{10, 11, 12, 13}, {10, 11, 12, 13}}},
		"allgather":     {(*Comm).AllGather, [2][]int32{{0, 1, 2, 3, 10, 11, 12, 13}, {0, 1, 2, 3, 10, 11, 12, 13}}},
		"gather":        {func(c *Comm, s, r *Buffer) error { return c.Gather(s, r, 1) }, [2][]int32{{0}, {0, 1, 2, 3, 10, 11, 12, 13}}},
		"scatter":       {func(c *Comm, s, r *Buffer) error { return c.Scatter(s, r, 1) }, [2][]int32{{10, 11}, {12, 13}}},
		"alltoall":      {(*Comm).AllToAll, [2][]int32{{0, 1, 10, 11}, {2, 3, 12, 13}}},
		"sendrecv":      {func(c *Comm, s, r *Buffer) error { return c.SendRecv(s, 1-c.Rank(), r, 1-c.Rank()) }, [2][]int32{{10, 11, 12, 13}, {0, 1, 2, 3}}},
	} {
		onRanks(t, 2, func(c *Comm, _ *fakeComm) {
			want := tc.want[c.Rank()]
			recv := must(c.NewTensor(Int32, len(want)))
			check(tc.call(c, counting(c, 10*c.Rank(), 4).Buffer(), recv.Buffer()))
			holds(t, name, recv, []int{len(want)}, want...)
		})
	}
}

func TestARepeatedCallIsCheckedAgainWhenAnythingHasChanged(t *testing.T) {
	onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		in, out := counting(c, 1+c.Rank(), 1), must(c.NewTensor(Int32, 1))
		send, recv := in.Buffer(), out.Buffer()
		for root := range 2 {
			check(c.Broadcast(send, recv, root))
			holds(t, "a broadcast", out, []int{1}, int32(1+root))
		}
		for want, changed := range map[string]func() error{
			"not a reduction": func() error { return c.AllReduce(send, recv, 9) },
			"needs 2":         func() error { return c.AllGather(send, recv) },
			"needs 1":         func() error { return c.AllReduce(send, must(recv.Slice(0, 0)), Sum) },
			"missing":         func() error { return c.AllReduce(nil, recv, Sum) },
		} {
			if err := errors.Join(c.AllReduce(send, recv, Sum), changed()); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		check(errors.Join(c.AllReduce(send, recv, Sum), recv.Free()))
		if c.AllReduce(send, recv, Sum) == nil {
			t.Error("the call was repeated on a freed buffer")
		}
	})
}

func TestARepeatedCallIsNotMistakenForTheTensorOperationBeforeIt(t *testing.T) {
	onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		sum, part := counting(c, 1, 1), counting(c, 0, 2, 2)
		check(c.AllReduce(sum.Buffer(), sum.Buffer(), Sum))
		check(c.AllReduce(sum.Buffer(), sum.Buffer(), Sum))
		must(c.AllGatherAxis(part, LastAxis, nil))
		check(c.AllReduce(sum.Buffer(), sum.Buffer(), Sum))
		holds(t, "three sums", sum, []int{1}, 8)
	})
}

func TestAnAllGatherInPlace(t *testing.T) {
	onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		whole := counting(c, 10*c.Rank(), 2, 2)
		check(c.AllGather(must(whole.Piece(c.Rank())).Buffer(), whole.Buffer()))
		holds(t, "the whole", whole, []int{2, 2}, 0, 1, 12, 13)
	})
}

func TestTensorOperations(t *testing.T) {
	onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		r, in := int32(c.Rank()), counting(c, 10*c.Rank(), 2, 2)
		holds(t, "split, first", must(c.SplitAxis(in, FirstAxis, nil)), []int{1, 2}, 12*r, 12*r+1)
		holds(t, "split, last", must(c.SplitAxis(in, LastAxis, nil)), []int{2, 1}, 11*r, 11*r+2)
		holds(t, "gather, first", must(c.AllGatherAxis(in, FirstAxis, nil)), []int{4, 2}, 0, 1, 2, 3, 10, 11, 12, 13)
		holds(t, "gather, last", must(c.AllGatherAxis(in, LastAxis, nil)), []int{2, 4}, 0, 1, 10, 11, 2, 3, 12, 13)
		holds(t, "a piece", must(must(c.AllGatherPieces(in, nil)).Piece(1)), []int{2, 2}, 10, 11, 12, 13)
		holds(t, "reduce-scatter, last", must(c.ReduceScatterAxis(in, LastAxis, Sum, nil)), []int{2, 1}, 10+2*r, 14+2*r)
	})
}

func TestGatheringUndoesSplitting(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ranks := rapid.IntRange(1, 4).Draw(r, "ranks")
		shape := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(r, "shape")
		axis := rapid.IntRange(-len(shape), len(shape)-1).Draw(r, "axis")
		shape[(axis+len(shape))%len(shape)] *= ranks
		onRanks(t, ranks, func(c *Comm, _ *fakeComm) {
			whole := counting(c, 0, shape...)
			back := must(c.AllGatherAxis(must(c.SplitAxis(whole, axis, nil)), axis, Named("back")))
			holds(t, "split and gathered", back, shape, must(ToSlice[int32](whole))...)
		})
	})
}

func TestABadCallIsRefusedBeforeAnythingIsSent(t *testing.T) {
	fakes := onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		four, freed := counting(c, 0, 4), counting(c, 0, 4)
		check(freed.Free())
		b, odd, floats := four.Buffer(), must(c.Alloc(Int32, 3)), must(c.Alloc(Float32, 4))
		for want, err := range map[string]error{
			"send holds int32 but recv holds float32": c.AllReduce(b, floats, Sum),
			"recv has 3 elements, and needs 8":        c.AllGather(b, odd),
			"3 elements do not divide among 2 ranks":  c.ReduceScatter(odd, b, Sum),
			"there is no rank 2 among 2":              c.Broadcast(b, b, 2),
			"op(9) is not a reduction":                c.AllReduce(b, b, 9),
			"alltoall: send and recv overlap":         c.AllToAll(b, b),
			"allreduce: send and recv overlap":        c.AllReduce(must(b.Slice(0, 2)), must(b.Slice(1, 3)), Sum),
			"the buffer is missing":                   c.AllReduce(b, nil, Sum),
			"the tensor has been freed":               errOf(c.AllGatherAxis(freed, 0, nil)),
			"shape [4] has no axis 1":                 errOf(c.AllGatherAxis(four, 1, nil)),
			"does not divide among 2 ranks":           errOf(c.SplitAxis(counting(c, 0, 3), 0, nil)),
			"has shape [4], and needs [8]":            errOf(c.AllGatherAxis(four, 0, counting(c, 0, 4))),
			"overflows the address space":             errOf(c.NewTensor(Int32, 0, 1<<40, 1<<40)),
			"goes with a []int32, not a []float32":    errOf(ToSlice[float32](four)),
			"a mesh of 3 by 1 does not fit":           errOf(c.Mesh(3, 1)),
			"closed by world.Run":                     c.Close(),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
	if fakes[0].calls != 0 {
		t.Errorf("the backend got %d calls", fakes[0].calls)
	}
}

func TestCheckShapesFailsOnAllRanks(t *testing.T) {
	onRanks(t, 3, func(c *Comm, _ *fakeComm) {
		c.CheckShapes(true)
		_, err := c.AllGatherAxis(counting(c, 0, 2+c.Rank()/2), 0, nil)
		if err == nil || !strings.Contains(err.Error(), "rank 2 has AllGatherAxis of int32 [3]") {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
	})
}

func TestANamedBufferIsReusedAndFreedWithItsCommunicator(t *testing.T) {
	fakes := onRanks(t, 2, func(c *Comm, fake *fakeComm) {
		in := counting(c, 0, 2)
		out := must(c.AllGatherAxis(in, 0, Named("out")))
		used := fake.used
		holds(t, "a smaller result", must(c.SplitAxis(in, 0, Named("out"))), []int{1}, int32(c.Rank()))
		if fake.used != used || out.Free() == nil {
			t.Error("the buffer was allocated again, or could be freed")
		}
		check(in.Free())
	})
	if live := fakes[0].live.Load(); live != 0 {
		t.Errorf("%d allocations are left", live)
	}
}

func TestWithOneRankTheResultIsTheInput(t *testing.T) {
	fakes := onRanks(t, 1, func(c *Comm, _ *fakeComm) {
		in := counting(c, 5, 2)
		out := must(c.AllGatherAxis(in, 0, nil))
		check(in.Free())
		holds(t, "after freeing the input", out, []int{2}, 5, 6)
		check(out.Free())
	})
	if fakes[0].calls != 0 || fakes[0].live.Load() != 0 {
		t.Errorf("%d calls were made, and %d allocations are left", fakes[0].calls, fakes[0].live.Load())
	}
}

func TestAProgramCannotDisturbAnAsynchronousOperation(t *testing.T) {
	for name, disturb := range map[string]func(c *Comm, in *Tensor){
		"reading the result": func(*Comm, *Tensor) {},
		"writing the input":  func(_ *Comm, in *Tensor) { check(CopyIn(in, []int32{-1})) },
		"freeing the input":  func(_ *Comm, in *Tensor) { check(in.Free()) },
		"another communicator": func(c *Comm, in *Tensor) {
			check(must(c.Split(0, c.Rank())).AllReduce(in.Buffer(), in.Buffer(), Sum))
		},
	} {
		onRanks(t, 2, func(c *Comm, _ *fakeComm) {
			in, out := counting(c, 1+c.Rank(), 1), must(c.NewTensor(Int32, 2))
			handle := must(c.AllGatherAxisAsync(in, 0, out))
			if must(handle.Done()) {
				t.Error("it is done before it has run")
			}
			disturb(c, in)
			holds(t, name, out, []int{2}, 1, 2)
			if must(handle.Wait()) != out || !must(handle.Done()) {
				t.Error("the handle does not give the finished output")
			}
		})
	}
}

func TestTheEndWaitsForOperationsAndFreesTheirMemory(t *testing.T) {
	var kept *Tensor
	fakes := onRanks(t, 2, func(c *Comm, _ *fakeComm) {
		in := counting(c, 0, 2)
		must(c.AllGatherAxisAsync(in, 0, Named("out")))
		check(in.Free())
		if c.Rank() == 1 {
			kept = counting(c, 0, 1)
		}
	})
	if fakes[0].finished != 1 || fakes[0].live.Load() != 0 {
		t.Errorf("%d calls finished, and %d allocations are left", fakes[0].finished, fakes[0].live.Load())
	}
	if _, err := ToSlice[int32](kept); !errors.Is(err, errEnded) {
		t.Errorf("reading a tensor after the end gave %v", err)
	}
}

func TestABackendErrorReachesTheHandleAndTheEnd(t *testing.T) {
	lost := errors.New("a peer is lost")
	c, end := FromBackend(&fakeComm{fakeGroup: &fakeGroup{size: 2}, fakeHeap: new(fakeHeap), waitErr: lost})
	_, err := must(c.AllGatherAxisAsync(counting(c, 0, 2), 0, nil)).Wait()
	if endErr := end(true); !errors.Is(err, lost) || !errors.Is(endErr, lost) {
		t.Errorf("got %v and %v", err, endErr)
	}
}

func TestAMeshHasRowsOfConsecutiveRanks(t *testing.T) {
	onRanks(t, 6, func(c *Comm, _ *fakeComm) {
		mesh, own := must(c.Mesh(3, 2)), counting(c, c.Rank(), 1)
		first, column := int32(c.Rank()/3*3), int32(c.Rank()%3)
		holds(t, "the row", must(mesh.X.AllGatherAxis(own, 0, nil)), []int{3}, first, first+1, first+2)
		holds(t, "the column", must(mesh.Y.AllGatherAxis(own, 0, nil)), []int{2}, column, column+3)
		check(mesh.Close())
		if _, err := mesh.X.AllGatherAxis(own, 0, nil); !errors.Is(err, errClosed) {
			t.Errorf("a closed communicator gave %v", err)
		}
	})
}

func TestAMeshThatFailsLeavesNoCommunicator(t *testing.T) {
	onRanks(t, 2, func(c *Comm, fake *fakeComm) {
		fake.splitsLeft = 2
		_, err := c.Mesh(2, 1)
		if open := len(c.session.comms); err == nil || open != 1 {
			t.Errorf("got %v, with %d communicators open", err, open)
		}
	})
}

func TestFloat32IsRoundedToANarrowType(t *testing.T) {
	onRanks(t, 1, func(c *Comm, _ *fakeComm) {
		tensor := must(c.NewTensor(Float8e4m3, 3))
		check(CopyIn(tensor, []float32{1.5, -17, 1e9}))
		if got := must(ToSlice[float32](tensor)); !slices.Equal(got, []float32{1.5, -16, 448}) {
			t.Errorf("got %v", got)
		}
	})
}
