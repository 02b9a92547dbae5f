// Package writer takes results as they are measured to stdout and to files, and notes to stderr.
package writer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"gocomm/internal/job/version"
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

// Recorder prints and saves one run's document as it grows. Close may be called from any goroutine.
type Recorder struct {
	stdout, stderr io.Writer
	format         results.Format
	files          []file

	mu sync.Mutex
	// latest is what the files are to hold. It shares its lists with the run, which only appends to them.
	latest *results.Document
	// begun means that the run has given its document. Until then, latest is that of MarkIncomplete.
	begun, closed bool
	// rows and warnings count those that have been printed.
	rows, warnings int
	saveDue        time.Time
	lateSave       *time.Timer
	saveFailed     bool
	nextProgress   time.Duration
}

// NewRecorder checks that the named files can be written, and changes none of them.
func NewRecorder(stdout, stderr io.Writer, format results.Format, names []string) (*Recorder, error) {
	files, err := newFiles(names)
	if err != nil {
		return nil, err
	}
	return &Recorder{stdout: stdout, stderr: stderr, format: format, files: files, nextProgress: firstProgress}, nil
}

// AddFile adds a file, in a format of its own, that a flag other than --output asks for.
func (r *Recorder) AddFile(flag, name string, format results.Format) error {
	f := fileAt(name)
	f.format = format
	if err := f.check(flag); err != nil {
		return err
	}
	r.files = append(r.files, f)
	return nil
}

// Record takes the document as it now is, the rows that it has just gained, and the number still to come.
func (r *Recorder) Record(doc results.Document, added []results.Row, left int) error {
	text, messages := r.update(&doc, added, left)
	err := r.print(text) // outside the lock, so that a reader who has stopped does not stop the saving
	for _, message := range messages {
		r.say(message)
	}
	return err
}

// update saves the document when that is due, and returns what is new for stdout and for stderr.
func (r *Recorder) update(doc *results.Document, added []results.Row, left int) (text []byte, messages []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, nil
	}
	first := !r.begun
	r.latest, r.begun = doc, true
	if first {
		text = r.format.Head(doc)
	}
	for _, row := range added {
		text = append(text, r.format.Row(doc, row)...)
	}
	messages = slices.Clone(doc.Warnings[r.warnings:])
	r.rows, r.warnings = r.rows+len(added), len(doc.Warnings)
	if first || len(added) > 0 {
		r.saveSoon()
	}
	if elapsed := time.Since(doc.Started); elapsed >= r.nextProgress && left > 0 {
		messages = append(messages, fmt.Sprintf("progress: %d of %d points in %.0f s", r.rows, r.rows+left, elapsed.Seconds()))
		r.nextProgress = elapsed + min(elapsed, slowestProgress)
	}
	return text, messages
}

// HasRows reports whether anything has been measured.
func (r *Recorder) HasRows() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rows > 0
}

// Close finishes the files and stdout, with the error that ends the run, if any. Nothing is recorded after it.
func (r *Recorder) Close(cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	nothingToAdd := r.closed || r.latest == nil || !r.begun && cause == nil
	r.closed = true
	if nothingToAdd {
		return nil
	}
	if cause != nil {
		r.latest.Error = cause.Error()
	}
	saveErr := r.save()
	if !r.begun {
		return saveErr
	}
	tail, tailErr := r.format.Tail(r.latest)
	printErr := r.print(tail)
	if r.format == results.CSV { // which has no place for the summary
		for _, line := range r.latest.Summary() {
			r.say("note: " + line)
		}
	}
	return errors.Join(saveErr, tailErr, printErr)
}

func (r *Recorder) saveSoon() {
	if wait := time.Until(r.saveDue); wait <= 0 || r.rows <= eagerRows {
		r.saveOrWarn()
	} else if r.lateSave == nil && len(r.files) > 0 {
		r.lateSave = time.AfterFunc(wait+lateSave, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if !r.closed {
				r.saveOrWarn()
			}
		})
	}
}

// saveOrWarn lets the run go on: the rows are still in memory, and the next save may work.
func (r *Recorder) saveOrWarn() {
	if err := r.save(); err != nil && !r.saveFailed {
		r.saveFailed = true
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
		err = errors.Join(err, f.save(r.render))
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

// MarkIncomplete makes the files say that a run of this kind has started and has measured nothing.
// That stays true if the run is killed before it records anything.
func (r *Recorder) MarkIncomplete(kind string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = &results.Document{
		Schema: results.Schema, Kind: kind, Started: time.Now(), Versions: results.Versions{Gocomm: version.String()},
		Hosts: []results.Host{}, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{}, Results: []results.Row{},
	}
	return r.save()
}

// render gives a run that has not begun a comment in place of a table or of CSV rows.
func (r *Recorder) render(format results.Format) ([]byte, error) {
	comment := results.Comment("incomplete: the run measured nothing")
	switch {
	case r.begun || format != results.Table && format != results.CSV:
		return results.Render(format, r.latest)
	case format == results.CSV: // the error is left out, since a spreadsheet would split it into cells
		return append(format.Head(r.latest), comment...), nil
	case r.latest.Error != "":
		return []byte(comment + results.Comment(r.latest.Error)), nil
	default:
		return []byte(comment), nil
	}
}
