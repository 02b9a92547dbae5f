// Conformance checks one backend against the contract of package collectives. It runs on every rank
// of a launch, and uses only the public API and its own arithmetic:
//
//	mpirun -np 3 conformance [auto|nccl|mpi]
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

// suite counts the cases of one run.
type suite struct {
	passed int
	// unsupported holds the reasons for which an old NCCL or GPU refused a case.
	unsupported map[string]bool
}

func main() {
	var options world.Options
	if len(os.Args) > 1 {
		options.Backend = os.Args[1]
	}
	speaks := true
	err := world.Run(options, func(comm *collectives.Comm) error {
		speaks = comm.Rank() == 0
		s := &suite{unsupported: map[string]bool{}}
		for _, part := range []func(*collectives.Comm) error{
			s.everyCall, s.lengths, s.groups, s.oneWay, s.uneven, s.misuse, s.goroutines,
			s.asynchronous, s.grouped, s.bufferSequences, s.ownMemory,
			s.randomTensors, s.largeTensors, s.mesh, s.tensorSequences, s.tensorMisuse,
		} {
			if err := part(comm); err != nil {
				return err
			}
		}
		if speaks {
			for reason := range s.unsupported {
				fmt.Println("not run:", reason)
			}
			fmt.Printf("conformance: %d cases pass on backend %s with %d ranks\n", s.passed, comm.Backend(), comm.Size())
		}
		return nil
	})
	if err != nil {
		if !speaks {
			time.Sleep(time.Second) // rank 0 usually holds the same error, and its exit ends the job
		}
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

// record counts a case, and returns its error unless that only says what the hardware lacks.
func (s *suite) record(name any, err error) error {
	if err == nil {
		s.passed++
		return nil
	}
	if _, reason, _ := strings.Cut(err.Error(), ": "); strings.Contains(reason, "needs NCCL") || strings.Contains(reason, "need a GPU") {
		s.unsupported[reason] = true
		return nil
	}
	return fmt.Errorf("%+v: %w", name, err)
}
