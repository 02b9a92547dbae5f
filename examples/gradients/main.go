// Gradients averages each layer's gradients, in the program's own slices, while the next layer's are computed:
//
//	go build ./examples/gradients && mpirun -np 2 ./gradients
package main

import (
	"fmt"
	"log"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

func main() {
	if err := world.Run(world.Options{Backend: "mpi"}, backward); err != nil {
		log.Fatal(err)
	}
}

func backward(comm *collectives.Comm) error {
	layers := make([][4]float32, 3)
	var requests []collectives.Request
	for i := range layers {
		gradients := layers[i][:]
		for k := range gradients {
			gradients[k] = float32(10*i + 2*comm.Rank())
		}
		buffer, err := collectives.WrapSlice(comm, gradients)
		if err != nil {
			return err
		}
		request, err := comm.AllReduceAsync(buffer, buffer, collectives.Avg)
		if err != nil {
			return err
		}
		requests = append(requests, request)
	}
	for _, request := range requests {
		if err := request.Wait(); err != nil {
			return err
		}
	}
	if err := comm.Barrier(); err != nil {
		return err
	}
	if comm.Rank() == 0 {
		fmt.Println("every rank has", layers)
	}
	return nil
}
