// Package job makes the ranks act as one program: it connects them, lets them share values, turns one
// rank's error into everyone's, and ends the job when a rank stops answering.
//
// Every collective method begins with a vote. A rank that fails just returns its error up to a call
// of Agree, and the others get that error from whichever method they call next.
package job

import (
	"sync"
	"sync/atomic"
	"time"

	"gocomm/internal/coll/groups"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
)

// DefaultStartupTimeout covers joining the ranks and making the first connections.
const DefaultStartupTimeout = 600 * time.Second

// Options configure Start.
type Options struct {
	// Bootstrap is MPI, TCP, or else chosen to suit the launcher.
	Bootstrap string
	// AnyThread lets any goroutine use the job. Otherwise the caller must be locked to its thread.
	AnyThread bool
	// StartupTimeout is in force until the caller gives the watchdog another limit. 0 is none.
	StartupTimeout time.Duration
	// OnAbort runs, on another goroutine, before this rank aborts the job. One rank is told to print the error.
	OnAbort func(err error, prints bool)
	// WithExitCode, if there is one, gives a rank's error another exit code before the job acts on it.
	WithExitCode func(error) error
}

// Job is one rank's view of the launch.
type Job struct {
	Rank, Size           int
	LocalRank, LocalSize int
	Hosts                int
	HostOf               groups.Hosts
	Hostname             string
	Launch               launcher.Launch
	// Bootstrap is MPI or TCP, or empty in a job that Join made.
	Bootstrap string
	// NoMPI is why MPI could not be loaded, if that is why the job uses TCP.
	NoMPI error
	// MPIVersion and MPIPath identify the library, if the job uses one.
	MPIVersion, MPIPath string
	Watchdog            *watchdog.Watchdog

	options Options
	world   bootstrap.Group
	// running is true while world may be aborted.
	running atomic.Bool
	id      atomic.Pointer[string]           // random, and the same on all ranks
	channel atomic.Pointer[liveness.Channel] // nil where the ranks cannot reach each other
	ending  sync.Mutex                       // an abort never unlocks it
	onAbort sync.Once
}

// Join makes a job of ranks that have already met, such as those of bootstrap.InMemory. It opens no port.
func Join(world bootstrap.Group, options Options) (*Job, error) {
	j := newJob(launcher.Launch{Rank: world.Rank(), Size: world.Size()}, options)
	j.setWorld(world)
	if err := j.countHosts(); err != nil {
		j.Watchdog.Stop()
		return nil, err
	}
	return j, nil
}

func newJob(launch launcher.Launch, options Options) *Job {
	j := &Job{Launch: launch, options: options}
	j.Watchdog = watchdog.Start(launch.Rank, j.abort)
	return j
}

func (j *Job) setWorld(world bootstrap.Group) {
	j.world, j.Rank, j.Size, j.Hostname = world, world.Rank(), world.Size(), world.Hostname()
	j.running.Store(true)
}

// countHosts numbers the hosts in the order of their first ranks.
func (j *Job) countHosts() error {
	host, err := j.world.SplitByHost()
	if err != nil {
		return err
	}
	j.LocalRank, j.LocalSize = host.Rank(), host.Size()
	negatedFirst, err := host.Max(-float64(j.Rank))
	if err != nil {
		return err
	}
	j.HostOf = make(groups.Hosts, j.Size)
	for rank, first := range broadcast(j, gather(j, int(-negatedFirst[0]))) {
		if first == rank {
			j.HostOf[rank] = j.Hosts
			j.Hosts++
		}
		j.HostOf[rank] = j.HostOf[first]
	}
	return host.Close()
}

// Siblings places this rank among those that one -g started, and reports whether every -g of the job
// started as many. Without -g, a rank is alone.
func (j *Job) Siblings() (index, count int, sameCount bool) {
	if child := j.Launch.Child; child != nil {
		return child.Index, child.Count, child.SameCount
	}
	if launcher.StartedAs() != "" {
		return j.Rank, j.Size, true
	}
	return 0, 1, true
}

// World returns the group of all ranks. Call Agree before using it.
func (j *Job) World() bootstrap.Group { return j.world }

// Finish waits for all ranks and closes the control plane. Call it after Agree, and after rank 0 has printed: a
// launcher may kill every rank as soon as one exits with an error.
func (j *Job) Finish() error {
	defer j.Watchdog.Stop()
	if err := j.world.Barrier(); err != nil {
		return err
	}
	j.ending.Lock()
	j.stopLiveness()
	j.running.Store(false)
	j.ending.Unlock()
	return j.world.Close()
}

func (j *Job) withExitCode(err error) error {
	if j.options.WithExitCode == nil {
		return err
	}
	return j.options.WithExitCode(err)
}
