// Uniqueid sends a real NCCL's unique ID over MPI, and prints what each rank then holds.
package main

import (
	"fmt"
	"log"
	"runtime"

	"gocomm/mpi"
	"gocomm/nccl"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	runtime.LockOSThread()
	world, _, err := mpi.Init(mpi.ThreadSingle)
	library := must(nccl.Load())
	var id nccl.UniqueID
	if must(world, err).Rank() == 0 {
		id = must(nccl.NewUniqueID())
	}
	must(0, world.Broadcast(id[:]))
	fmt.Printf("%s %x\n", library.Version, id)
	must(0, mpi.Finalize())
}
