// Package writer takes results as they are measured to stdout and to files, and notes to stderr.
package writer

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"gocomm/internal/results"
)

const (
	saveInterval = time.Second
	// eagerRows are each saved before they are printed. At a closed pipe, as after "| head", a launcher
	// may kill the ranks with no warning.
	eagerRows = 32
	// saveShare spaces out the saves of a huge document, so that they take a tenth of the time at most.
	saveShare = 10
	// lateSave is how long a row that is due to be saved waits for a gap between measurements. After
	// that the measurement in progress is too long for a save to disturb it.
	lateSave = 500 * time.Millisecond

	firstProgress, slowestProgress = 5 * time.Second, time.Minute
)

// Recorder collects one run's results. Close may be called from any goroutine.
type Recorder struct {
	stdout, stderr io.Writer
	format         results.Format
	files          []file

	mu       sync.Mutex
	doc      *results.Document // nil before Begin and after Close
	unbegun  *results.Document // what the files hold between MarkIncomplete and Begin
	rows     int
	saveDue  time.Time
	lateSave *time.Timer
	warned   bool // about a failed save

	nextProgress time.Duration
}

// NewRecorder checks that the named files can be written, and changes none of them.
func NewRecorder(stdout, stderr io.Writer, format results.Format, names []string) (*Recorder, error) {
	files, err := newFiles(names)
	if err != nil {
		return nil, err
	}
	return &Recorder{stdout: stdout, stderr: stderr, format: format, files: files, nextProgress: firstProgress}, nil
}

// Begin starts the document, which has no rows yet.
func (r *Recorder) Begin(doc results.Document) error {
	doc.Warnings, doc.Skipped, doc.Results = []string{}, []results.Skipped{}, []results.Row{}
	head := r.format.Head(&doc)
	r.mu.Lock()
	r.doc, r.unbegun = &doc, nil
	r.saveOrWarn()
	r.mu.Unlock()
	return r.print(head)
}

// Add records a row. left is the number of rows still to come.
func (r *Recorder) Add(row results.Row, left int) error {
	var line []byte
	r.Amend(func(*results.Document) {
		r.doc.Results = append(r.doc.Results, row)
		r.rows++
		line = r.format.Row(r.doc, row)
		r.saveSoon()
		if elapsed, done := time.Since(r.doc.Started), len(r.doc.Results); elapsed >= r.nextProgress && left > 0 {
			r.say(fmt.Sprintf("progress: %d of %d points in %.0f s", done, done+left, elapsed.Seconds()))
			r.nextProgress = elapsed + min(elapsed, slowestProgress)
		}
	})
	return r.print(line) // outside the lock, so that a reader who has stopped does not stop the saving
}

// HasRows reports whether anything has been measured.
func (r *Recorder) HasRows() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rows > 0
}

// Warn prints and records a remark, unless it has been made before.
func (r *Recorder) Warn(text string) {
	r.Amend(func(*results.Document) {
		if !slices.Contains(r.doc.Warnings, text) {
			r.doc.Warnings = append(r.doc.Warnings, text)
			r.say(text)
		}
	})
}

// Close finishes the files and stdout, recording the error that ends the run, if any. Nothing is
// recorded after it.
func (r *Recorder) Close(cause error) error {
	err := r.closeUnbegun(cause)
	r.Amend(func(*results.Document) {
		if cause != nil {
			r.doc.Error = cause.Error()
		}
		saveErr := r.save()
		tail, tailErr := r.format.Tail(r.doc)
		err = cmp.Or(saveErr, tailErr, r.print(tail))
		if r.format == results.CSV { // which has no place for it
			for _, line := range r.doc.Summary() {
				r.say("note: " + line)
			}
		}
		r.doc = nil
	})
	return err
}

// Amend changes the document, between Begin and Close.
func (r *Recorder) Amend(change func(doc *results.Document)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.doc != nil {
		change(r.doc)
	}
}

func (r *Recorder) saveSoon() {
	if wait := time.Until(r.saveDue); wait <= 0 || r.rows <= eagerRows {
		r.saveOrWarn()
	} else if r.lateSave == nil && len(r.files) > 0 {
		r.lateSave = time.AfterFunc(wait+lateSave, func() { r.Amend(func(*results.Document) { r.saveOrWarn() }) })
	}
}

// saveOrWarn lets the run go on: the rows are still in memory, and the next save may work.
func (r *Recorder) saveOrWarn() {
	if err := r.save(); err != nil && !r.warned {
		r.warned = true
		r.say(fmt.Sprintf("warning: %v; will try again", err))
	}
}

func (r *Recorder) save() (err error) {
	if r.lateSave != nil {
		r.lateSave.Stop()
		r.lateSave = nil
	}
	start := time.Now()
	for _, f := range r.files {
		err = cmp.Or(err, f.save(func(format results.Format) ([]byte, error) { return results.Render(format, r.doc) }))
	}
	r.saveDue = time.Now().Add(max(saveInterval, saveShare*time.Since(start)))
	return err
}

func (r *Recorder) print(text []byte) error {
	_, err := printer{r.stdout, len(r.files) > 0}.Write(text)
	return err
}

func (r *Recorder) say(text string) { Say(r.stderr, text) }

// Say prints one of gocomm's messages. If stderr fails there is nowhere to report it.
func Say(stderr io.Writer, message any) { _, _ = fmt.Fprintf(stderr, "gocomm: %v\n", message) }
