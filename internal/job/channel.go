package job

import (
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"gocomm/internal/job/liveness"
	"gocomm/internal/job/watchdog"
)

// openChannel sets up the roll call. If any rank cannot or may not take part, the job does without.
func (j *Job) openChannel() {
	stack := float64(crc32.ChecksumIEEE([]byte(liveness.Stack())))
	most, err := j.world.Max(stack, -stack)
	j.must(err)
	if j.Size == 1 || !j.allSay(os.Getenv("GOCOMM_ROLL_CALL") != "off") {
		return
	}
	channel, seat, listenErr := liveness.Listen(j.Hostname, most[0] == -most[1])
	var book liveness.Book
	if seats := gather(j, seat); j.Rank == 0 {
		book = liveness.NewBook(seats)
	}
	book = broadcast(j, book)
	hooks := liveness.Hooks{Status: j.status, Alarm: j.end, Lost: func() {
		j.abort(fmt.Errorf("a rank died in %s", j.status().Phase))
	}}
	if j.allSay(!slices.Contains(book.Ports, 0) && channel.Join(j.Rank, book, hooks)) {
		j.channel.Store(channel)
		j.Watchdog.HoldBack(channel.Delay())
	} else if listenErr == nil {
		channel.Close()
	}
}

func (j *Job) closeChannel() {
	if channel := j.channel.Swap(nil); channel != nil {
		channel.Close()
		j.Watchdog.HoldBack(watchdog.Stagger(j.Rank))
	}
}

func (j *Job) allSay(yes bool) bool {
	no := 1.0
	if yes {
		no = 0
	}
	noes, err := j.world.Max(no)
	j.must(err)
	return noes[0] == 0
}

func (j *Job) status() liveness.Status {
	phase, moving, failure := j.Watchdog.State()
	return liveness.Status{Phase: phase, Moving: moving, Failure: liveness.CauseOf(j.withExitCode(failure))}
}
