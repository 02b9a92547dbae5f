package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"gocomm/collectives"
)

type tensor = *collectives.Tensor

// row is a case of the original's. Rank r's input holds 1000·r plus the flat index.
type row struct {
	Op      string
	World   int
	Shape   []int
	Error   string
	Outputs []struct {
		Shape  []int
		Values []float32
	}
}

// reference checks each row of a file, on as many of the first ranks as it is for.
func reference(comm *collectives.Comm) error {
	text, err := os.ReadFile(os.Args[2])
	if err != nil {
		return err
	}
	var rows []row
	if err := json.Unmarshal(text, &rows); err != nil {
		return err
	}
	matched := 0
	for ranks := 1; ranks <= comm.Size(); ranks++ {
		group, err := comm.Split(min(comm.Rank()/ranks, 1), 0)
		if err != nil {
			return err
		}
		for _, r := range rows {
			if r.World != ranks || comm.Rank() >= ranks {
				continue
			}
			if err := r.check(group); err != nil {
				return fmt.Errorf("%s of %v on %d ranks: %w", r.Op, r.Shape, r.World, err)
			}
			matched++
		}
		if err := group.Close(); err != nil {
			return err
		}
	}
	if comm.Rank() == 0 {
		fmt.Printf("%d rows match on %s\n", matched, comm.Backend())
	}
	return nil
}

func (r row) check(comm *collectives.Comm) error {
	in, err := comm.NewTensor(collectives.Float32, r.Shape...)
	if err != nil {
		return err
	}
	values := make([]float32, in.Len())
	for i := range values {
		values[i] = float32(1000*comm.Rank() + i)
	}
	if err := collectives.CopyIn(in, values); err != nil {
		return err
	}
	out, err := r.apply(comm, in)
	if r.Error != "" {
		if err == nil || !strings.Contains(err.Error(), "does not divide") {
			return fmt.Errorf("got error %q, want one like %q", fmt.Sprint(err), r.Error)
		}
		return nil
	}
	if err != nil {
		return err
	}
	got, err := collectives.ToSlice[float32](out)
	if want := r.Outputs[comm.Rank()]; err == nil && (!slices.Equal(out.Shape(), want.Shape) || !slices.Equal(got, want.Values)) {
		return fmt.Errorf("got %v %v, want %v", out.Shape(), got, want)
	}
	return err
}

func (r row) apply(comm *collectives.Comm, in tensor) (tensor, error) {
	const first, last, sum = collectives.FirstAxis, collectives.LastAxis, collectives.Sum
	waited := func(h collectives.Handle, err error) (tensor, error) {
		if err != nil {
			return nil, err
		}
		return h.Wait()
	}
	switch r.Op {
	case "split_first":
		return comm.SplitAxis(in, first, nil)
	case "split_last":
		return comm.SplitAxis(in, last, nil)
	case "gather_first":
		return comm.AllGatherAxis(in, first, nil)
	case "gather_first_buffered":
		return comm.AllGatherAxis(in, first, collectives.Named("buffer"))
	case "gather_first_async":
		return waited(comm.AllGatherAxisAsync(in, first, nil))
	case "gather_last":
		return comm.AllGatherAxis(in, last, nil)
	case "gather_pieces_async":
		return waited(comm.AllGatherPiecesAsync(in, nil))
	case "reduce_scatter_first":
		return comm.ReduceScatterAxis(in, first, sum, nil)
	case "reduce_scatter_first_async":
		return waited(comm.ReduceScatterAxisAsync(in, first, sum, nil))
	case "reduce_scatter_last":
		return comm.ReduceScatterAxis(in, last, sum, nil)
	}
	return nil, fmt.Errorf("unknown operation %q", r.Op)
}
