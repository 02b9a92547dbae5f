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
	metrics []writer.Extra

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
			file, err := writer.NewExtra("output", name)
			if err != nil {
				return nil, err
			}
			p.metrics = append(p.metrics, file)
		case slices.Contains([]string{".json", ".csv", ".txt", ".html"}, extension):
			p.to.Files = append(p.to.Files, name)
		default:
			return nil, fault.Usage.Errorf("--output %q: the name must end in .json, .csv, .txt, .html or .prom", name)
		}
	}
	return p, p.to.Check()
}

// Begin makes the files say that the check has not finished, so that no way of ending leaves an
// earlier verdict in them. That one is kept as FILE.previous until this check has its own.
func (p *Publisher) Begin() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.discardPrevious, err = p.to.KeepPrevious(); err != nil {
		return err
	}
	p.check = &results.Check{Started: time.Now(), Thresholds: results.Thresholds{Tolerance: results.DefaultTolerance}}
	unfinished := diagnose.Diagnose(*p.check)
	return errors.Join(p.saveMetrics(unfinished, true), p.save(nil, unfinished))
}

// PrintTo makes Close print the document too.
func (p *Publisher) PrintTo(stdout io.Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdout = stdout
}

// Hold replaces the document, unless Close has been called. Its lists may grow afterwards, but not change.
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
	return errors.Join(p.saveMetrics(diagnose.Diagnose(finished), true), p.save(nil, diagnose.Diagnose(*p.check)))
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
	return errors.Join(p.saveMetrics(c, false), p.save(stdout, c))
}

func (p *Publisher) saveMetrics(c results.Check, running bool) (err error) {
	for _, file := range p.metrics {
		err = errors.Join(err, file.Save(prometheus(c, running)))
	}
	return err
}

func (p *Publisher) save(stdout io.Writer, c results.Check) error {
	return p.to.Stream(stdout, func(w io.Writer, format results.Format) error {
		switch format {
		case results.JSON:
			return c.WriteJSON(w)
		case results.CSV:
			return results.WriteCheckCSV(w, c)
		case writer.HTML:
			return html.Write(w, []results.Saved{{Check: &c}}, table(c))
		default:
			_, err := io.WriteString(w, table(c))
			return err
		}
	})
}
