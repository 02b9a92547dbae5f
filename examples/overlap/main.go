// Overlap reduces each layer's gradients while its own CUDA stream computes the next layer's. It needs GPUs:
//
//	go build ./examples/overlap && mpirun -np 2 ./overlap
//
// The host waits only at the end. A memset and a copy stand for the program's kernels, so that it builds
// without the CUDA toolkit.
package main

import (
	"errors"
	"fmt"
	"log"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

const layers, layerBytes = 3, 1 << 20

func main() {
	err := world.Run(world.Options{Backend: "nccl"}, func(comm *collectives.Comm) error {
		return comm.OnDevice(func() error { return step(comm) })
	})
	if err != nil {
		log.Fatal(err)
	}
}

func step(comm *collectives.Comm) error {
	stream, memory := must(newStream()), must(deviceAlloc(layers*layerBytes))
	gradients := must(comm.WrapDevice(collectives.Uint8, memory, layers*layerBytes))
	weights := must(comm.Alloc(collectives.Uint8, layers*layerBytes))

	for i := range layers {
		layer := must(gradients.Slice(i*layerBytes, (i+1)*layerBytes))
		check(backward(stream, must(layer.Pointer()), byte(i+comm.Rank()), layerBytes))
		check(comm.After(stream)) // the allreduce waits for this layer, and for no later one
		must(comm.AllReduceAsync(layer, layer, collectives.Sum))
	}
	check(comm.Before(stream)) // the update waits for every allreduce
	check(update(stream, must(weights.Pointer()), memory, layers*layerBytes))

	check(comm.Synchronize()) // reports a call that has failed
	check(synchronize(stream))
	sums := must(weights.Bytes())
	fmt.Printf("the layers' sums are %d, %d and %d\n", sums[0], sums[layerBytes], sums[2*layerBytes])
	check(gradients.Free())
	return errors.Join(deviceFree(memory), destroyStream(stream))
}

// check exits on an error, upon which the launcher ends the other ranks.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
