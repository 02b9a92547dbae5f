package torchjob

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"gocomm/internal/fault"
	"gocomm/internal/input"
	"gocomm/internal/workload/flightrecorder"
	"gocomm/internal/workload/torchtrace"
)

const (
	maxParallel    = 16
	maxFolderDepth = 4
)

// Reader reads a job's files, several at a time.
type Reader struct {
	Stdin io.Reader
	// Progress gets a line every few seconds during a long read.
	Progress func(line string)
	// Other gets each named file that is not PyTorch's, in order. Those in a folder are passed over.
	Other func(io.Reader) error
}

// reading is the state of one Read.
type reading struct {
	Reader
	files    []*file
	empty    []emptyFile
	slots    chan struct{}
	running  sync.WaitGroup
	failed   atomic.Bool
	progress progress
	job      Job
}

// An emptyFile has no content to show its kind, so it waits until the other files' are known.
type emptyFile struct {
	name  string
	other func(io.Reader) error
}

// Read reads files, folders, or stdin for "-". A folder's subfolders are read only if it has no trace or
// dump of its own, since they then belong to ranks and not to other runs. Any error is bad input.
func (r Reader) Read(paths []string) (*Job, error) {
	state := &reading{Reader: r, slots: make(chan struct{}, min(runtime.GOMAXPROCS(0), maxParallel))}
	stop := state.progress.start(r.Progress)
	err := state.startAll(paths)
	state.running.Wait()
	stop()
	if err != nil {
		return nil, err
	}
	for _, f := range state.files {
		if f.err != nil {
			return nil, f.err
		}
	}
	job := state.job
	return &job, job.add(state.files)
}

func (r *reading) startAll(paths []string) error {
	for _, path := range paths {
		r.progress.expect(path)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == "-" || err != nil || !info.IsDir() {
			r.startUnlessEmpty(path, r.Other)
			continue
		}
		found, err := r.startFolder(path, 0)
		if err != nil {
			return err
		}
		if !found && !r.failed.Load() {
			return fault.Usage.Errorf("%q: this folder has no PyTorch profiler traces or flight-recorder dumps", path)
		}
	}
	r.placeEmptyFiles()
	return nil
}

func (r *reading) startUnlessEmpty(name string, other func(io.Reader) error) (isPyTorch bool) {
	if info, err := os.Stat(name); name != "-" && err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		r.empty = append(r.empty, emptyFile{name, other})
		return false
	}
	return r.start(name, other)
}

// placeEmptyFiles takes one that is named like a trace or a dump for that of a rank that was killed as it began to write.
func (r *reading) placeEmptyFiles() {
	stems := stemsOf(r.files)
	for _, e := range r.empty {
		if stems[stem(e.name)] {
			r.files = append(r.files, &file{name: e.name, lost: errors.New("the file is empty")})
		} else {
			r.start(e.name, e.other)
		}
	}
}

func (r *reading) startFolder(folder string, depth int) (found bool, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return false, fault.Usage.Errorf("cannot read %q: %w", folder, errors.Unwrap(err))
	}
	var files, subfolders []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.Name()[0] == '.':
		case entry.IsDir():
			subfolders = append(subfolders, path)
		case r.progress.expect(path):
			files = append(files, path)
		}
	}
	for _, path := range files {
		found = r.startUnlessEmpty(path, func(io.Reader) error { return nil }) || found
	}
	if found && len(subfolders) > 0 {
		r.job.Warnings = append(r.job.Warnings, fmt.Sprintf("the subfolders of %q were not read; name them if they belong to this job", folder))
	}
	if found || depth == maxFolderDepth {
		return found, nil
	}
	for _, path := range subfolders {
		foundBelow, err := r.startFolder(path, depth+1)
		if err != nil {
			return false, err
		}
		found = found || foundBelow
	}
	return found, nil
}

// start returns once it is known whether a file is PyTorch's, and leaves such a one being read.
func (r *reading) start(name string, other func(io.Reader) error) (isPyTorch bool) {
	if r.failed.Load() {
		return false
	}
	f, identified := &file{name: name}, make(chan bool, 2)
	r.slots <- struct{}{}
	r.running.Add(1)
	go func() {
		defer r.running.Done()
		f.err = input.ReadAny(name, r.Stdin, func(whole io.Reader, kind input.Kind) error {
			whole = r.progress.count(whole)
			if kind == input.NotPyTorch {
				return other(whole)
			}
			identified <- true
			return f.read(whole, kind)
		})
		if f.err != nil {
			r.failed.Store(true)
		}
		<-r.slots
		identified <- false
	}()
	isPyTorch = <-identified
	if isPyTorch || f.err != nil {
		r.files = append(r.files, f)
	}
	return isPyTorch
}

func (f *file) read(whole io.Reader, kind input.Kind) error {
	text, err := input.Unpacked(whole)
	if err != nil {
		return err
	}
	switch kind {
	case input.ProfilerTrace:
		f.trace, err = torchtrace.Read(text)
	case input.PickledDump:
		f.dump, err = flightrecorder.ReadPickle(text)
	default:
		f.dump, err = flightrecorder.ReadJSON(text)
	}
	if errors.Is(err, flightrecorder.ErrCutShort) || errors.Is(err, torchtrace.ErrCutShort) {
		f.lost = err
		return nil
	}
	return err
}
