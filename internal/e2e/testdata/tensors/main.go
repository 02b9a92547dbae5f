// Tensors runs one test of the library, on every rank: tensors TEST [PATH].
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"gocomm/collectives"
	"gocomm/collectives/world"
)

func main() {
	test := map[string]func(*collectives.Comm) error{
		"reference": reference, "compute": compute, "forget": forget, "fail": fail, "wait": wait, "reject": reject,
	}[os.Args[1]]
	speaks := true
	if err := world.Run(world.Options{}, func(comm *collectives.Comm) error {
		speaks = comm.Rank() == 0
		return test(comm)
	}); err != nil && speaks { // another rank's exit code would have the launcher kill this one first
		time.Sleep(200 * time.Millisecond) // a launcher must let a rank outlive those that ended well
		fmt.Fprintln(os.Stderr, "gocomm:", err)
		os.Exit(1)
	}
}

// start begins two operations of several chunks each, and returns the second.
func start(comm *collectives.Comm) (collectives.Handle, error) {
	in, err := comm.NewTensor(collectives.Float32, 1<<16, 2*comm.Size())
	if err != nil {
		return collectives.Handle{}, err
	}
	if _, err := comm.ReduceScatterAxisAsync(in, collectives.LastAxis, collectives.Sum, nil); err != nil {
		return collectives.Handle{}, err
	}
	return comm.ReduceScatterAxisAsync(in, collectives.LastAxis, collectives.Sum, nil)
}

func wait(comm *collectives.Comm) error {
	h, err := start(comm)
	if err == nil {
		_, err = h.Wait()
	}
	return err
}

// compute has rank 0 start first, and then stay out of the library until rank 1 has finished.
func compute(comm *collectives.Comm) error {
	started, finished := os.Args[2]+"/started", os.Args[2]+"/finished"
	if comm.Rank() > 0 {
		spinUntil(started)
		time.Sleep(time.Second)
		return errors.Join(wait(comm), os.WriteFile(finished, nil, 0o644))
	}
	if _, err := start(comm); err != nil {
		return err
	}
	if err := os.WriteFile(started, nil, 0o644); err != nil {
		return err
	}
	spinUntil(finished)
	return nil
}

func spinUntil(path string) {
	for _, err := os.Stat(path); err != nil; {
		_, err = os.Stat(path)
	}
}

// forget returns with operations unfinished, on a communicator that it leaves open.
func forget(comm *collectives.Comm) error {
	group, err := comm.Split(0, 0)
	if err == nil {
		_, err = start(group)
	}
	return err
}

// fail leaves rank 0 with operations that can never finish.
func fail(comm *collectives.Comm) error {
	if comm.Rank() > 0 {
		return errors.New("out of ideas")
	}
	_, err := start(comm)
	return err
}

// reject has the simulated NCCL refuse more splits than MPICH has communicators, and then allow one.
func reject(comm *collectives.Comm) error {
	if err := os.Setenv("NCCL_ALGO", os.Getenv("SIM_UNKNOWN_ALGO")); err != nil {
		return err
	}
	for i := range 2100 {
		if _, err := comm.Split(0, 0); err == nil || !strings.Contains(err.Error(), "invalid usage") {
			return fmt.Errorf("split %d: got %w, want NCCL's refusal", i, err)
		}
	}
	if err := os.Unsetenv("NCCL_ALGO"); err != nil {
		return err
	}
	_, err := comm.Split(0, 0)
	return err
}
