package job

import (
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
	"gocomm/internal/job/wire"
)

// startLiveness opens the liveness channel. If any rank cannot or may not take part, the job does without.
func (j *Job) startLiveness() {
	namespace := float64(crc32.ChecksumIEEE([]byte(wire.Namespace())))
	highest, err := j.world.Max(namespace, -namespace, boolToFloat(os.Getenv("GOCOMM_ROLL_CALL") == "off"))
	j.must(err)
	if j.Size == 1 || highest[2] > 0 {
		return
	}
	channel, endpoint, listenErr := liveness.Listen(j.Hostname, highest[0] == -highest[1])
	directory := broadcast(j, liveness.NewDirectory(gather(j, endpoint)))
	hooks := liveness.Hooks{Status: j.status, OnAbort: j.exit, OnNextDied: func() {
		j.abort(fmt.Errorf("a rank died in %s", j.status().Phase))
	}}
	joined := !slices.Contains(directory.Ports, 0) && channel.Join(j.Rank, directory, hooks)
	failed, err := j.world.Max(boolToFloat(!joined))
	j.must(err)
	if failed[0] == 0 {
		j.channel.Store(channel)
		j.Watchdog.SetStagger(channel.Delay())
	} else if listenErr == nil {
		channel.Close()
	}
}

func (j *Job) stopLiveness() {
	if channel := j.channel.Swap(nil); channel != nil {
		channel.Close()
		j.Watchdog.SetStagger(watchdog.Stagger(j.Rank))
	}
}

func (j *Job) status() liveness.Status {
	phase, progressing, failure := j.Watchdog.State()
	return liveness.Status{Phase: phase, Progressing: progressing, Failure: liveness.CauseOf(j.withExitCode(failure))}
}
