package verify

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

func stored(t dtype.Type, value float64) []byte {
	element := make([]byte, t.Size())
	t.Put(element, value)
	return element
}

// reduceInType reduces values in the given order, rounding to the type at each step.
func reduceInType(t dtype.Type, op dtype.Op, values []float64, scaleFirst bool) []byte {
	round := func(v float64) float64 { return t.Value(stored(t, v)) }
	ranks := float64(len(values))
	var total float64
	for i, v := range values {
		if v = round(v); scaleFirst {
			v = round(v * round(1/ranks))
		}
		if i > 0 {
			v = round([...]float64{dtype.Sum: total + v, dtype.Avg: total + v, dtype.Prod: total * v, dtype.Min: min(total, v), dtype.Max: max(total, v)}[op])
		}
		total = v
	}
	if op == dtype.Avg && !t.Float() {
		total = float64(int64(total) / int64(len(values)))
	} else if op == dtype.Avg && !scaleFirst {
		total /= ranks
	}
	return stored(t, total)
}

func TestResultsHoldInAnyOrderAtAnyScale(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	scales := []int{1, 2, 3, 5, 7, 8, 16, 24, 63, 65, 100, 127, 300, 400, 1000, 1024, 1500, 4096, 6000, 20_000}
	for _, ty := range dtype.Types() {
		for _, op := range dtype.Ops() {
			for _, ranks := range scales {
				o := newOperands(ty, op, ranks)
				for range max(2, 400/ranks) {
					position, values := random.Int64N(8191), make([]float64, ranks)
					for i, rank := range random.Perm(ranks) {
						values[i] = o.input(rank, position)
					}
					var tolerance uint64
					nccl := op == dtype.Avg && ty.Float()
					if nccl {
						tolerance = averageTolerance
					}
					want := stored(ty, o.result(position))
					for _, scaleFirst := range []bool{false, nccl} {
						if got := reduceInType(ty, op, values, scaleFirst); unitsApart(ty, ty.Bits(got), ty.Bits(want)) > tolerance {
							t.Fatalf("%s %s on %d ranks at %d: got %v, want %v", ty, op, ranks, position, ty.Value(got), ty.Value(want))
						}
					}
				}
			}
		}
	}
}

func TestAMulSumIsExactInEveryType(t *testing.T) {
	for _, ty := range dtype.Types() {
		for _, ranks := range []int{1, 2, 5, 64, 1000} {
			o, values := newOperands(ty, dtype.MulSum, ranks), make([]float64, ranks)
			for position := range int64(50) {
				for rank := range values {
					values[rank] = o.input(rank, position) * float64(1+rank%2)
				}
				if got := ty.Value(reduceInType(ty, dtype.Sum, values, false)); got != o.result(position) {
					t.Fatalf("%s on %d ranks at %d: got %v, want %v", ty, ranks, position, got, o.result(position))
				}
			}
		}
	}
}

func TestEveryRankContributesAndResultsVary(t *testing.T) {
	for _, ty := range dtype.Types() {
		for _, op := range dtype.Ops() {
			o := newOperands(ty, op, 3000)
			for _, rank := range []int{0, 1499, 2999} {
				if tile := o.tile(o.period(1), func(p int64) float64 { return o.input(rank, p) }); uniform(tile, ty) {
					t.Errorf("%s %s: rank %d gives one value everywhere", ty, op, rank)
				}
			}
			if o = newOperands(ty, op, 5); uniform(o.tile(100, o.result), ty) {
				t.Errorf("%s %s: the result is one value everywhere", ty, op)
			}
		}
	}
	if o := newOperands(dtype.Uint64, dtype.Max, 2); !slices.ContainsFunc([]int64{0, 1, 2, 3}, func(p int64) bool { return o.result(p) >= math.Ldexp(1, 63) }) {
		t.Error("an unsigned maximum never has its top bit set")
	}
}

func uniform(tile []byte, t dtype.Type) bool {
	return bytes.Equal(tile[t.Size():], tile[:int64(len(tile))-t.Size()])
}

func TestNoiseIsTheSameFromAnyOffset(t *testing.T) {
	whole := make([]byte, 200)
	noise(3)(whole, 0)
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, 100).Draw(t, "from")
		part := make([]byte, rapid.IntRange(0, 100).Draw(t, "length"))
		if noise(3)(part, int64(from)); !bytes.Equal(part, whole[from:][:len(part)]) {
			t.Fatalf("%x", part)
		}
	})
}

// slab is memory at address 0.
type slab struct {
	backend.Memory
	data []byte
}

func (slab) Address() uintptr { return 0 }

func (s slab) Write(offset int64, from []byte) error {
	copy(s.data[offset:], from)
	return nil
}

func (s slab) Read(offset int64, to []byte) error {
	copy(to, s.data[offset:])
	return nil
}

func filled(t *testing.T, k *Checker, call backend.Call, me routine.Member) (c Case, send, recv []byte) {
	t.Helper()
	send = make([]byte, call.BlockBytes()*call.Routine.SendBlocks(me.Ranks))
	whole := slab{data: make([]byte, int64(len(send))+call.BlockBytes()*call.Routine.RecvBlocks(me.Ranks))}
	call.Recv = uintptr(len(send))
	c = Case{call, me, whole, whole}
	if err := k.Fill(c); err != nil {
		t.Fatal(err)
	}
	return c, whole.data[:len(send)], whole.data[len(send):]
}

func TestACallThatDoesNothingIsWrongEverywhere(t *testing.T) {
	k := NewChecker(func() {})
	for _, r := range routine.All() {
		for _, ty := range dtype.Types() {
			c, _, recv := filled(t, k, backend.Call{Routine: r, Type: ty, Op: dtype.Avg, Count: 50}, routine.Member{Rank: 1, Ranks: 3, Root: 1})
			if m, err := k.Check(c); m.Elements != int64(len(recv))/ty.Size() || err != nil {
				t.Errorf("%s %s: %+v, %v", r, ty, m, err)
			}
		}
	}
}

func TestMisplacedDataIsFoundBeyondTheFirstWindow(t *testing.T) {
	const count = windowBytes / 2 // of four bytes each
	k, call := NewChecker(func() {}), backend.Call{Routine: routine.AllGather, Type: dtype.Int32, Count: count}
	_, second, _ := filled(t, k, call, routine.Member{Rank: 1, Ranks: 2})
	c, first, recv := filled(t, k, call, routine.Member{Rank: 0, Ranks: 2})
	copy(recv, slices.Concat(first, second))
	if m, err := k.Check(c); m.Elements != 0 || err != nil {
		t.Fatalf("the right data: %+v, %v", m, err)
	}
	copy(recv[len(recv)-40:], first[len(first)-40:])
	for _, memory := range []backend.Memory{c.RecvMemory, mappedSlab{c.RecvMemory.(slab)}} {
		c.RecvMemory = memory
		if m, _ := k.Check(c); m.Elements != 10 || m.Index != 2*count-10 {
			t.Errorf("%T: %+v", memory, m)
		}
	}
}

type mappedSlab struct{ slab }

func (m mappedSlab) Contents() []byte { return m.data }

func TestEveryByteIsComplemented(t *testing.T) {
	data := bytes.Repeat([]byte{0x0f}, 2*len(ones)+3)
	complement(data)
	if flipped := bytes.Count(data, []byte{0xf0}); flipped != len(data) {
		t.Errorf("%d of %d", flipped, len(data))
	}
}

func TestAnUnevenShareMustReachItsOwnRank(t *testing.T) {
	k := NewChecker(func() {})
	member := func(rank int, splits backend.Splits) (Case, []byte, []byte) {
		return filled(t, k, backend.Call{Routine: routine.AllToAllV, Type: dtype.Int32, Count: 4, Splits: &splits}, routine.Member{Rank: rank, Ranks: 2})
	}
	_, first, _ := member(0, backend.Splits{Send: []int64{3, 3}, Recv: []int64{3, 0}})
	c, second, recv := member(1, backend.Splits{Send: []int64{0, 2}, Recv: []int64{3, 2}})
	for _, trial := range []struct {
		received []byte
		wrong    int64
	}{{nil, 5}, {slices.Concat(first[12:24], second[:8]), 0}, {slices.Concat(first[:12], second[:8]), 3}} {
		copy(recv, trial.received)
		if m, err := k.Check(c); m.Elements != trial.wrong || err != nil {
			t.Errorf("%+v, %v; want %d wrong", m, err, trial.wrong)
		}
	}
}

func TestBlocksOfAReductionNeverRepeat(t *testing.T) {
	_, send, _ := filled(t, NewChecker(func() {}),
		backend.Call{Routine: routine.ReduceScatter, Type: dtype.Float32, Count: 4 * 8191}, routine.Member{Ranks: 2})
	if bytes.Equal(send[:len(send)/2], send[len(send)/2:]) {
		t.Error("two ranks' blocks are the same")
	}
}

func TestATensorJoinedOrCutAlongTheWrongAxisIsWrong(t *testing.T) {
	k, me := NewChecker(func() {}), routine.Member{Rank: 1, Ranks: 2}
	wrong := func(c Case, recv []byte, parts ...[]byte) int64 {
		copy(recv, slices.Concat(parts...))
		m, _ := k.Check(c)
		return m.Elements
	}
	call := backend.Call{Routine: routine.AllGather, Type: dtype.Int32, Count: 6, Rows: 2}
	_, first, _ := filled(t, k, call, routine.Member{Ranks: 2})
	c, second, recv := filled(t, k, call, me)
	if right, other := wrong(c, recv, first[:12], second[:12], first[12:], second[12:]), wrong(c, recv, first, second); right != 0 || other != 6 {
		t.Errorf("gather: %d and %d elements are wrong, want 0 and 6", right, other)
	}
	call.Routine = routine.Split
	c, send, recv := filled(t, k, call, me)
	if right, other := wrong(c, recv, send[12:24], send[36:]), wrong(c, recv, send[24:]); right != 0 || other != 3 {
		t.Errorf("split: %d and %d elements are wrong, want 0 and 3", right, other)
	}
}

func BenchmarkExpectedSumOf4096Ranks(b *testing.B) {
	o := newOperands(dtype.Float32, dtype.Sum, 4096)
	for b.Loop() {
		o.tile(o.period(1<<20), o.result)
	}
}
