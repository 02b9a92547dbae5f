package job

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
)

// abortTimeout bounds saving results and MPI_Abort, either of which can block.
const abortTimeout = 5 * time.Second

// abort ends the job without a collective call. It does not return.
func (j *Job) abort(err error) { j.exit(j.withExitCode(err)) }

// exit is abort for an error that has its final exit code.
func (j *Job) exit(err error) {
	j.ending.Lock()
	role, allExit := liveness.Coordinator, false
	if channel := j.channel.Load(); channel != nil {
		role, err = channel.Abort(err, func(cause error, answers []liveness.Answer) error {
			allExit = !slices.ContainsFunc(answers, func(a liveness.Answer) bool { return a.State == liveness.Unresponsive })
			return explain(cause, answers)
		})
	}
	if role == liveness.Isolated {
		time.Sleep(watchdog.Stagger(j.Rank))
	}
	code := int(fault.CodeOf(err))
	time.AfterFunc(abortTimeout, func() { os.Exit(code) })
	prints := role != liveness.Follower && j.lockHost()
	j.options.OnAbort(err, prints)
	if !prints {
		select {} // the rank that prints then ends the job
	}
	if j.running.Load() && j.Launch.Launched() && (!allExit || !j.Launch.AbortLosesCode()) {
		time.Sleep(100 * time.Millisecond) // MPICH's launcher drops output that it has yet to forward
		_ = j.world.Abort(code)            // if it fails, exiting is all that is left
	}
	os.Exit(code)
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
