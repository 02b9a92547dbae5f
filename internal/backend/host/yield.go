package host

import (
	"runtime"
	"time"
)

const (
	// yieldInterval is under the 10 ms after which Go's runtime preempts a goroutine.
	yieldInterval = 7 * time.Millisecond
	// The clock is read after so many bytes, and each call counts for callBytes more than it moves.
	clockBytes = 256 << 10
	callBytes  = 4 << 10
)

// yielder keeps a loop of blocking calls from being preempted. After a preemption inside a cgo call, the
// runtime's monitor thread wakes every 20 µs for a while. On a rank that is bound to one core, each time stalls
// the rank and so all its peers, which can double the time of a small call.
type yielder struct {
	bytes   int64
	yielded time.Time
}

func (y *yielder) count(bytes int64) {
	y.bytes += callBytes + bytes
	if y.bytes >= clockBytes {
		y.yieldIfDue()
	}
}

func (y *yielder) yieldIfDue() {
	y.bytes = 0
	if time.Since(y.yielded) >= yieldInterval {
		runtime.Gosched()
		y.yielded = time.Now()
	}
}
