// Allreduce-loop times Comm.AllReduce of float32, in place, exactly as scripts/floor.c times MPI_Allreduce:
//
//	mpirun -np 2 allreduce-loop BYTES
//
// It prints microseconds per call: the median of nine batches, each averaged over the ranks.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

const (
	batches      = 9
	batchSeconds = 0.01
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: allreduce-loop BYTES")
	}
	bytes := must(strconv.Atoi(os.Args[1]))
	check(world.Run(world.Options{Backend: "mpi"}, func(comm *collectives.Comm) error {
		buffer := must(comm.Alloc(collectives.Float32, bytes/4))
		batch(comm, buffer, 2)
		calls := 1
		for batch(comm, buffer, calls)*float64(calls) < batchSeconds {
			calls *= 2
		}
		var times [batches]float64
		for i := range times {
			times[i] = batch(comm, buffer, calls)
		}
		slices.Sort(times[:])
		if comm.Rank() == 0 {
			fmt.Printf("%.3f\n", times[batches/2]*1e6)
		}
		return nil
	}))
}

// batch returns the seconds per call.
func batch(comm *collectives.Comm, buffer *collectives.Buffer, calls int) float64 {
	check(comm.Barrier())
	start := time.Now()
	for range calls {
		check(comm.AllReduce(buffer, buffer, collectives.Sum))
	}
	seconds := []float64{time.Since(start).Seconds() / float64(calls)}
	mean := must(collectives.WrapSlice(comm, seconds))
	check(comm.AllReduce(mean, mean, collectives.Avg))
	check(mean.Free())
	return seconds[0]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
