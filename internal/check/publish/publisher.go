// Package publish prints and saves the document of gocomm check. docs/check.md describes every form.
package publish

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/results/writer"
)

// Publisher holds a check's latest document, and prints and saves it once, on any goroutine.
type Publisher struct {
	stderr  io.Writer
	to      writer.Destination
	metrics []string // the .prom files

	mu     sync.Mutex
	stdout io.Writer
	check  *results.Check
	// discardPrevious is set by Begin.
	discardPrevious func()
}

// NewPublisher checks that the files can be saved. They may also end in .prom.
func NewPublisher(stderr io.Writer, to writer.Destination) (*Publisher, error) {
	p := &Publisher{stderr: stderr, to: to}
	p.to.Files = nil
	for _, name := range to.Files {
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case extension == ".prom":
			p.metrics = append(p.metrics, name)
		case slices.Contains([]string{".json", ".csv", ".txt", ".html"}, extension):
			p.to.Files = append(p.to.Files, name)
		default:
			return nil, fault.Usage.Errorf("--output %q: the name must end in .json, .csv, .txt, .html or .prom", name)
		}
	}
	return p, p.to.Check(p.metricFiles(results.Check{}, false)...)
}

// Begin makes the files say that the check has not finished, so that no way of ending leaves an
// earlier verdict in them. That one is kept as FILE.previous until this check has its own.
func (p *Publisher) Begin() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discardPrevious, err = p.to.KeepPrevious()
	if err != nil {
		return err
	}
	p.check = &results.Check{Started: time.Now(), Thresholds: results.Thresholds{Tolerance: results.DefaultTolerance}}
	unfinished := diagnose.Diagnose(*p.check)
	return errors.Join(p.saveMetrics(unfinished, true), p.to.Publish(nil, document{unfinished}))
}

// PrintTo makes Close print the document too.
func (p *Publisher) PrintTo(stdout io.Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdout = stdout
}

// Hold replaces the document, unless Close has been called. The caller may append to its lists
// afterwards, but must not change their entries.
func (p *Publisher) Hold(c results.Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.check != nil {
		p.check = &c
	}
}

// Progress says how the latest of several passes went, and saves the files with the verdict so far.
func (p *Publisher) Progress(latest results.Diagnosed) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.check == nil {
		return nil
	}
	writer.Say(p.stderr, fmt.Sprintf("progress: in interval %d %s", len(p.check.Intervals), gate.Check(latest).Reason))
	finished := *p.check
	finished.Complete = true // or the gauges would raise an alert for as long as the check runs
	return errors.Join(p.saveMetrics(diagnose.Diagnose(finished), true), p.to.Publish(nil, document{diagnose.Diagnose(*p.check)}))
}

// Close publishes the document that is held, once. cause is why the check ended early, or nil.
func (p *Publisher) Close(cause error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.check == nil {
		return nil
	}
	c := *p.check
	p.check = nil
	if cause != nil {
		c.Complete, c.Error = false, cause.Error()
	}
	err := p.Publish(p.stdout, diagnose.Diagnose(c))
	if err == nil && c.Complete {
		p.discardPrevious()
	}
	return err
}

// Publish saves a check that has been diagnosed, and prints it unless stdout is nil.
func (p *Publisher) Publish(stdout io.Writer, c results.Check) error {
	return errors.Join(p.saveMetrics(c, false), p.to.Publish(stdout, document{c}))
}

// saveMetrics is apart from the other files, so that a failure of either does not stop both.
func (p *Publisher) saveMetrics(c results.Check, running bool) error {
	return writer.Destination{}.Publish(nil, nil, p.metricFiles(c, running)...)
}

func (p *Publisher) metricFiles(c results.Check, running bool) (files []writer.Attachment) {
	for _, name := range p.metrics {
		files = append(files, writer.Attachment{Flag: "output", Name: name, Write: func(w io.Writer) error { return writePrometheus(w, c, running) }})
	}
	return files
}

// document is a check that has been diagnosed, as a writer.Document.
type document struct{ results.Check }

func (d document) WriteCSV(w io.Writer) error { return results.WriteCheckCSV(w, d.Check) }

func (d document) WriteTable(w io.Writer) error {
	_, err := io.WriteString(w, table(d.Check))
	return err
}

func (d document) Page() html.Page {
	return html.Page{Kind: d.KindName(), Documents: []results.Saved{{Check: &d.Check}}}
}
