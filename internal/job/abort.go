package job

import (
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
)

// abortGrace bounds saving results and MPI_Abort, either of which can block.
const abortGrace = 5 * time.Second

// abort ends the job without the help of MPI's collectives. It does not return.
func (j *Job) abort(err error) { j.end(j.withExitCode(err)) }

// end is abort for an error that has its final exit code.
func (j *Job) end(err error) {
	j.ending.Lock()
	speaks, allLeave := true, false
	if channel := j.channel.Load(); channel != nil {
		var role liveness.Role
		role, err = channel.Raise(err, func(cause error, roll []liveness.Answer) error {
			allLeave = !slices.ContainsFunc(roll, func(a liveness.Answer) bool { return a.Presence == liveness.Silent })
			return verdict(cause, roll)
		})
		if role == liveness.Orphan {
			time.Sleep(watchdog.Stagger(j.Rank))
		}
		speaks = role != liveness.Listener
	}
	code := int(fault.CodeOf(err))
	time.AfterFunc(abortGrace, func() { os.Exit(code) })
	speaks = speaks && j.claimHost()
	j.options.OnAbort(err, speaks)
	if !speaks {
		select {} // the speaker ends the job once it has spoken
	}
	if j.running.Load() && j.Launch.Launched() && (!allLeave || !j.Launch.AbortLosesCode()) {
		time.Sleep(100 * time.Millisecond) // MPICH's launcher drops output that it has yet to forward
		_ = j.world.Abort(code)            // if it fails, exiting is all that is left
	}
	os.Exit(code)
}

// shareToken gives all ranks one random name for the job.
func (j *Job) shareToken() {
	token := broadcast(j, rand.Text())
	j.token.Store(&token)
}

// claimHost elects one speaker among a host's ranks, which tend to fail together, without MPI. The
// lock is the name of an abstract socket: it takes no connections, and goes when the process does.
func (j *Job) claimHost() bool {
	token := j.token.Load()
	if token == nil {
		return true
	}
	lock, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err == nil {
		err = syscall.Bind(lock, &syscall.SockaddrUnix{Name: "@gocomm-" + *token})
	}
	return !errors.Is(err, syscall.EADDRINUSE)
}
