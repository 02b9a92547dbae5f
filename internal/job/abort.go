package job

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
)

const (
	// abortTimeout bounds saving results and MPI_Abort, either of which can block.
	abortTimeout = 5 * time.Second
	// signalDelay lets a signal that is ending every rank arrive, so that it is not taken for a crash.
	signalDelay = time.Second
)

// abort ends the job without a collective call. It does not return.
func (j *Job) abort(err error) { j.exit(j.withExitCode(err)) }

// exit is abort for an error that has its final exit code.
func (j *Job) exit(err error) {
	j.ending.Lock()
	role, polled, someUnresponsive := liveness.Coordinator, false, false
	if channel := j.channel.Load(); channel != nil {
		role, err = channel.Abort(err, func(cause error, answers []liveness.Answer) error {
			someUnresponsive = slices.ContainsFunc(answers, func(a liveness.Answer) bool { return a.State == liveness.Unresponsive })
			polled = true
			return explain(cause, answers)
		})
	}
	if role == liveness.Isolated {
		time.Sleep(watchdog.Stagger(j.Rank))
	}
	code := int(fault.CodeOf(err))
	time.AfterFunc(abortTimeout, func() { os.Exit(code) })
	prints := role != liveness.Follower && j.lockHost()
	j.onAbort.Do(func() { j.options.OnAbort(err, prints) })
	if !prints {
		select {} // the rank that prints then ends the job
	}
	allExit := polled && !someUnresponsive
	wouldLoseCode := j.Bootstrap == MPI && j.Launch.AbortLosesCode()
	if j.running.Load() && j.Launch.Launched() && (!allExit || !wouldLoseCode) {
		time.Sleep(100 * time.Millisecond) // MPICH's launcher drops output that it has yet to forward
		_ = j.world.Abort(code)            // if it fails, exiting is all that is left
	}
	if someUnresponsive && j.Bootstrap == TCP {
		j.Launch.KillStep()
	}
	os.Exit(code)
}

// onRemoteAbort exits after another rank has printed the job's error.
func (j *Job) onRemoteAbort(err error) {
	code := int(fault.CodeOf(err))
	time.AfterFunc(abortTimeout, func() { os.Exit(code) })
	j.onAbort.Do(func() { j.options.OnAbort(err, false) })
	os.Exit(code)
}

// onLost aborts when a connection of the TCP control plane has broken.
func (j *Job) onLost(err error) {
	time.Sleep(signalDelay)
	j.abort(fmt.Errorf("%w in %s", err, j.status().Phase))
}

// lockHost succeeds for only one of a host's ranks, which tend to fail together. The lock is the name
// of an abstract socket, which takes no connections and goes when the process does.
func (j *Job) lockHost() bool {
	id := j.id.Load()
	if id == nil {
		return true
	}
	lock, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err == nil {
		err = syscall.Bind(lock, &syscall.SockaddrUnix{Name: "@gocomm-" + *id})
	}
	return !errors.Is(err, syscall.EADDRINUSE)
}
