package torchjob

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"gocomm/internal/words"
)

var progressInterval = 2 * time.Second

// progress counts the bytes of the files as they are stored.
type progress struct{ read, total atomic.Int64 }

// expect adds a file to the total. It reports whether the file is a regular one, and so safe to open.
func (p *progress) expect(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	p.total.Add(info.Size())
	return true
}

func (p *progress) count(r io.Reader) io.Reader { return io.TeeReader(r, p) }

func (p *progress) Write(data []byte) (int, error) {
	p.read.Add(int64(len(data)))
	return len(data), nil
}

func (p *progress) String() string {
	read, total := p.read.Load(), p.total.Load()
	if total < max(read, 1) { // a pipe has no size
		return "read " + words.Bytes(read)
	}
	return fmt.Sprintf("read %s of %s (%d%%)", words.Bytes(read), words.Bytes(total), 100*read/total)
}

// start says nothing after stop has returned.
func (p *progress) start(say func(string)) (stop func()) {
	ticker, done := time.NewTicker(progressInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				say(p.String())
			case <-done:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		done <- struct{}{}
	}
}
