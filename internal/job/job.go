// Package job makes the ranks act as one program: it starts MPI, lets them share values, turns one
// rank's error into everyone's, and ends the job when a rank stops answering.
//
// Every collective method begins with a vote. A rank that fails just returns its error up to a call
// of Agree, and the others get that error from whichever method they call next.
package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gocomm/internal/groups"
	"gocomm/internal/launcher"
	"gocomm/internal/rollcall"
	"gocomm/internal/watchdog"
	"gocomm/mpi"
)

// DefaultStartupTimeout covers starting MPI and making the first connections.
const DefaultStartupTimeout = 600 * time.Second

// Options configure Start.
type Options struct {
	Threads mpi.ThreadLevel
	// StartupTimeout is in force until the caller gives the watchdog another limit. 0 is none.
	StartupTimeout time.Duration
	// LastWords runs, on another goroutine, before this rank aborts the job. It prints the error only
	// if it speaks: otherwise another rank is doing so.
	LastWords func(err error, speaks bool)
	// Recode, if there is one, gives a rank's error another exit code before the job acts on it.
	Recode func(error) error
}

// Job is one rank's view of the launch.
type Job struct {
	Rank, Size           int
	LocalRank, LocalSize int
	Hosts                int
	HostOf               groups.Hosts
	Hostname             string
	Launch               launcher.Launch
	Library              mpi.Library
	Watchdog             *watchdog.Watchdog
	// GPU is the device that NCCL_TESTS_DEVICE gives this rank, or nil.
	GPU *int

	world     atomic.Pointer[mpi.Comm]
	token     atomic.Pointer[string]
	channel   atomic.Pointer[rollcall.Channel] // nil where the ranks cannot reach each other
	ending    sync.Mutex                       // an abort takes it for good
	lastWords func(err error, speaks bool)
	recode    func(error) error
}

// Start starts MPI. After an error the ranks cannot talk to each other.
func Start(options Options) (*Job, error) {
	j := &Job{Launch: launcher.Detect(), lastWords: options.LastWords, recode: options.Recode}
	if j.recode == nil {
		j.recode = func(err error) error { return err }
	}
	j.Watchdog = watchdog.Start(j.Launch.Rank, j.abort)
	j.Watchdog.Expect("start-up, waiting for all ranks to start MPI", options.StartupTimeout)
	if err := j.join(options.Threads); err != nil {
		j.Watchdog.Stop()
		return nil, err
	}
	j.Watchdog.Expect("start-up", options.StartupTimeout)
	return j, nil
}

func (j *Job) join(threads mpi.ThreadLevel) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	restore := j.Launch.HideLoneStep()
	world, library, err := mpi.Init(threads)
	restore()
	if err != nil {
		return err
	}
	j.Rank, j.Size, j.Hostname, j.Library = world.Rank(), world.Size(), hostname, library
	if j.Launch.Size > 1 && j.Size == 1 {
		return cmp.Or(fmt.Errorf("%s started %d ranks (%s), but %s (%s) sees 1, so each would run alone: "+
			"use that library's own mpirun, set GOCOMM_MPI_LIB to the launcher's library, or give srun --mpi=pmix or --mpi=pmi2",
			j.Launch.Name, j.Launch.Size, j.Launch.SizeVariable, library.Version, library.Path), mpi.Finalize())
	}
	if size := launcher.WorldSize(); size > 1 && j.Size == 1 {
		err := fmt.Errorf("WORLD_SIZE is %d, as torchrun sets it, but MPI sees 1 rank, so each would run alone: "+
			"launch with mpirun or srun, or unset WORLD_SIZE to run one rank", size)
		return errors.Join(err, mpi.Finalize())
	}
	j.world.Store(world)
	j.shareToken()
	j.openChannel()
	return j.countHosts()
}

func (j *Job) countHosts() error {
	host, err := j.World().SplitByHost()
	if err != nil {
		return err
	}
	j.LocalRank, j.LocalSize = host.Rank(), host.Size()
	first, err := host.Max(-float64(j.Rank))
	if err != nil {
		return err
	}
	j.HostOf = make(groups.Hosts, j.Size)
	for rank, first := range broadcast(j, gather(j, int(-first[0]))) {
		if j.HostOf[rank] = j.HostOf[first]; first == rank {
			j.HostOf[rank], j.Hosts = j.Hosts, j.Hosts+1
		}
	}
	return host.Free()
}

// World returns the communicator of all ranks. Call Agree before using it.
func (j *Job) World() *mpi.Comm { return j.world.Load() }

// Finish waits for all ranks and ends MPI. Call it after Agree, and after rank 0 has printed: a
// launcher may kill every rank as soon as one exits with an error.
func (j *Job) Finish() error {
	defer j.Watchdog.Stop()
	if err := j.World().Barrier(); err != nil {
		return err
	}
	j.ending.Lock()
	j.closeChannel()
	j.world.Store(nil)
	j.ending.Unlock()
	return mpi.Finalize()
}
