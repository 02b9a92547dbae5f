package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

// sharedRandom gives every rank the same numbers, from rank 0's RAPID_SEED.
func sharedRandom(comm *collectives.Comm) (*rand.Rand, error) {
	own, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	seed, err := collectives.FromSlice(comm, []uint64{own})
	if err != nil {
		return nil, err
	}
	if err := comm.Broadcast(seed.Buffer(), seed.Buffer(), 0); err != nil {
		return nil, err
	}
	shared := make([]uint64, 1)
	err = errors.Join(collectives.CopyOut(shared, seed), seed.Free())
	return rand.New(rand.NewPCG(shared[0], uint64(comm.Size()))), err
}

// randomTensors gives every type each form and each target.
func (s *suite) randomTensors(comm *collectives.Comm) error {
	random, err := sharedRandom(comm)
	if err != nil {
		return err
	}
	for _, t := range dtype.Types() {
		for i := range int(forms) * int(targets) {
			trial := tensorTrial{comm: comm, Type: t, Op: dtype.Op(i) % dtype.Avg, Form: form(i) % forms, Target: target(i) / target(forms)}
			if !t.Float() { // the last bit of a float's average depends on the order
				trial.Op = dtype.Op(i % len(dtype.Ops()))
			}
			for range 1 + random.IntN(5) {
				trial.Shape = append(trial.Shape, []int{1, 1, 2, 2, 3, 4, 5, 7, 9}[random.IntN(9)])
			}
			if random.IntN(10) == 0 {
				trial.Shape[random.IntN(len(trial.Shape))] = 0
			}
			trial.Axis = random.IntN(2*len(trial.Shape)) - len(trial.Shape)
			trial.Shape[trial.axis()] *= comm.Size()
			if err := s.record(trial, trial.run()); err != nil {
				return err
			}
		}
	}
	return nil
}

// largeTensors takes several chunks, the last of them shorter.
func (s *suite) largeTensors(comm *collectives.Comm) error {
	n := comm.Size()
	for _, trial := range []tensorTrial{
		{Shape: []int{23_003, 3 * n}, Axis: -1},                        // narrow rows
		{Shape: []int{2, 70_001 * n}, Axis: -1, Op: dtype.Max},         // a row wider than a chunk
		{Shape: []int{13, 5 * n, 1_031}, Axis: 1, Form: polled},        // only scratch memory limits these chunks
		{Shape: []int{3, 180_001 * n}, Axis: -1, Form: waited},         // more than the longest chunk
		{Shape: []int{n, 540_001}, Op: dtype.Min, Target: givenTensor}, // a long first axis
	} {
		trial.comm, trial.Type = comm, dtype.Int64
		if err := s.record(trial, trial.run()); err != nil {
			return err
		}
	}
	return nil
}

// mesh cuts a matrix along both axes and puts it together again, waiting only at the end.
func (s *suite) mesh(comm *collectives.Comm) error {
	x := 2 - comm.Size()%2
	y := comm.Size() / x
	mesh, err := comm.Mesh(x, y)
	if err != nil {
		return err
	}
	if got, want := []int{mesh.X.Rank(), mesh.X.Size(), mesh.Y.Rank(), mesh.Y.Size()}, []int{comm.Rank() % x, x, comm.Rank() / x, y}; !slices.Equal(got, want) {
		return fmt.Errorf("the mesh has ranks and sizes %v, want %v", got, want)
	}
	seq := &sequence{comm: comm}
	whole, rows, tile, rowsAgain, again := seq.counting(0, 6*y, 4*x), seq.zeros(6, 4*x), seq.zeros(6, 4), seq.zeros(6, 4*x), seq.zeros(6*y, 4*x)
	seq.started(mesh.Y.SplitAxisAsync(whole, collectives.FirstAxis, rows))
	seq.started(mesh.X.SplitAxisAsync(rows, collectives.LastAxis, tile))
	seq.started(mesh.X.AllGatherAxisAsync(tile, collectives.LastAxis, rowsAgain))
	seq.started(mesh.Y.AllGatherAxisAsync(rowsAgain, collectives.FirstAxis, again))
	seq.must(mesh.Close())
	seq.expect(tile, func(i int) int { return (mesh.Y.Rank()*6+i/4)*4*x + mesh.X.Rank()*4 + i%4 })
	seq.expect(again, func(i int) int { return i })
	return s.record("a mesh", seq.end())
}

// tensorMisuse must be refused on the spot. What only several ranks can get wrong passes on one.
func (s *suite) tensorMisuse(comm *collectives.Comm) error {
	seq, n := &sequence{comm: comm}, comm.Size()
	in, scalar, freed, flat, odd := seq.zeros(2, n), seq.zeros(), seq.zeros(2, n), seq.zeros(2), seq.zeros(n+1, n+1)
	rows, huge := seq.zeros(n, n), seq.zeros(0, math.MaxInt64/8)
	floats := seq.keep(comm.NewTensor(collectives.Bfloat16, 2, 1))
	row, named := seq.result(rows.Piece(0)), seq.result(comm.AllGatherAxis(in, 0, collectives.Named("misuse")))
	seq.free(freed)
	if seq.err != nil {
		return seq.err
	}
	second := func(_ any, err error) error { return err }
	check := func(want string, err error) { seq.must(s.record("tensor misuse", refused(err, want))) }
	checkOnSeveral := func(want string, do func() error) {
		if n == 1 {
			s.passed++
			return
		}
		check(want, do())
	}
	check("has no axis 2", second(comm.SplitAxis(in, 2, nil)))
	check("has no axis -3", second(comm.AllGatherAxisAsync(in, -3, nil)))
	check("shape [] has no axis", second(comm.AllGatherAxis(scalar, collectives.LastAxis, nil)))
	check("has shape [2], and needs [2 1]", second(comm.SplitAxis(in, 1, flat)))
	check("the output holds bfloat16", second(comm.SplitAxis(in, 1, floats)))
	check("not a reduction", second(comm.ReduceScatterAxis(in, 1, 9, nil)))
	check("the tensor has been freed", second(comm.AllGatherPieces(freed, nil)))
	check("the output tensor has been freed", second(comm.SplitAxis(in, 1, freed)))
	check("the tensor has been freed", freed.Free())
	check("the tensor has been freed", second(collectives.ToSlice[int32](freed)))
	check("the tensor is missing", second(comm.SplitAxis(nil, 0, nil)))
	check("the tensor is missing", second(comm.SplitAxis(new(collectives.Tensor), 0, nil)))
	check("overflows", second(comm.NewTensor(collectives.Int8, 1<<32, 1<<32)))
	check("overflows", second(comm.NewTensor(collectives.Int8, 0, 1<<32, 1<<32)))
	check("negative", second(comm.NewTensor(collectives.Int8, -2, -2)))
	check("not an element type", second(comm.NewTensor(12, 1)))
	check("has 6 elements, but the slice has 5", second(collectives.FromSlice(comm, make([]int8, 5), 2, 3)))
	check("has 2 elements, but the slice has 3", collectives.CopyOut(make([]int32, 3), flat))
	check("goes with a []int32, not a []float32", collectives.CopyIn(flat, make([]float32, 2)))
	check("goes with a []float32, not a []float64", second(collectives.ToSlice[float64](floats)))
	check("has no piece 2", second(in.Piece(2)))
	check("does not fit", second(comm.Mesh(n, 2)))
	check("does not fit", second(comm.Mesh(-1, -n)))
	checkOnSeveral("does not divide", func() error { return second(comm.SplitAxis(odd, collectives.LastAxis, nil)) })
	checkOnSeveral("does not divide", func() error { return second(comm.ReduceScatterAxisAsync(odd, 0, collectives.Sum, nil)) })
	checkOnSeveral("overflows", func() error { return second(comm.AllGatherAxis(huge, 1, nil)) })
	checkOnSeveral("overlaps", func() error { return second(comm.AllGatherPieces(row, rows)) })
	checkOnSeveral("overlaps", func() error { return second(comm.SplitAxis(named, 0, collectives.Named("misuse"))) })
	checkOnSeveral("closing its communicator", named.Free)

	comm.CheckShapes(true)
	defer comm.CheckShapes(false)
	last := min(comm.Rank()/max(n-1, 1), 1) // 1 on the last of several ranks
	long := slices.Repeat([]int{1}, 200)
	long[len(long)-1] += last
	uneven, deep := seq.zeros(2, n+last), seq.zeros(long...)
	checkOnSeveral(fmt.Sprintf("rank %d has ReduceScatterAxis of int32 [2 %d] along axis 1 by sum", n-1, n+1), func() error {
		return second(comm.ReduceScatterAxis(uneven, collectives.LastAxis, collectives.Sum, nil))
	})
	checkOnSeveral("the ranks differ", func() error { return second(comm.AllGatherAxisAsync(in, last, nil)) })
	checkOnSeveral("digest", func() error { return second(comm.AllGatherPieces(deep, nil)) })
	seq.keep(comm.AllGatherAxis(in, 1-2*last, nil)) // one axis by two names
	return seq.end()
}
