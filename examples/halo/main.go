// Halo swaps edge cells with both neighbours in a ring of ranks, in one group, on GPUs if there are any:
//
//	go build ./examples/halo && mpirun -np 3 ./halo
package main

import (
	"errors"
	"fmt"
	"log"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

func main() {
	if err := world.Run(world.Options{}, exchange); err != nil {
		log.Fatal(err)
	}
}

func exchange(comm *collectives.Comm) error {
	rank, ranks := comm.Rank(), comm.Size()
	left, right := (rank+ranks-1)%ranks, (rank+1)%ranks
	// This rank owns the two cells in the middle.
	row, err := collectives.FromSlice(comm, []int32{0, int32(10*rank + 1), int32(10*rank + 2), 0}, 4)
	if err != nil {
		return err
	}
	var cells [4]*collectives.Buffer
	var errs [4]error
	for i := range cells {
		cells[i], errs[i] = row.Buffer().Slice(i, i+1)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	err = comm.Group(
		collectives.SendCall(cells[1], left), collectives.RecvCall(cells[3], right),
		collectives.SendCall(cells[2], right), collectives.RecvCall(cells[0], left),
	)
	if err != nil {
		return err
	}
	values, err := collectives.ToSlice[int32](row)
	fmt.Printf("rank %d has %v\n", rank, values)
	return err
}
