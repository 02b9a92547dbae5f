package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"gocomm/collectives"
)

// longestHold ends the wait for a rank 0 that is itself waiting for the call, so that the case fails and does not hang.
const longestHold = time.Minute

// holdingBack keeps the other ranks from start until rank 0 has been through it and through unfinished. So
// the call that start begins is sure to be running meanwhile.
//
// They wait for a file to go, because NCCL may deadlock if ranks use a second communicator in different orders.
// So only the ranks on rank 0's host are held, and if there are none, unfinished is not called.
func (s *sequence) holdingBack(start func() request, unfinished func()) {
	path, held := s.lockFile()
	s.must(start().Wait()) // NCCL's first call connects, which waits for the other ranks
	first := s.comm.Rank() == 0
	for since := time.Now(); !first && exists(path) && time.Since(since) < longestHold; {
		time.Sleep(time.Millisecond)
	}
	s.require(first || !exists(path), "rank 0 waited for a call that it had only started")
	started := start()
	if first && held {
		done, err := started.Done()
		s.must(err)
		s.require(!done, "a call finished before the other ranks had started it")
		unfinished()
	}
	if first {
		s.must(os.Remove(path))
	}
	s.must(started.Wait())
}

// lockFile has rank 0 make a file, and reports whether any other rank sees it.
func (s *sequence) lockFile() (path string, seen bool) {
	name := s.highest(rand.Int32())
	path = filepath.Join(os.TempDir(), fmt.Sprint("gocomm-conformance-", name))
	if s.comm.Rank() == 0 {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
		s.must(err)
		s.must(file.Close())
	}
	s.must(s.comm.Barrier())
	var sees int32
	if s.comm.Rank() > 0 && exists(path) {
		sees = 1
	}
	return path, s.highest(sees) > 0
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// highest returns the maximum of the ranks' values.
func (s *sequence) highest(own int32) int32 {
	values := []int32{own}
	t := s.keep(collectives.FromSlice(s.comm, values, 1))
	s.must(s.comm.AllReduce(t.Buffer(), t.Buffer(), collectives.Max))
	s.must(collectives.CopyOut(values, t))
	return values[0]
}
