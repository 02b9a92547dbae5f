package nccltests

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/gate"
	"gocomm/internal/results"
)

const jsonVersion = 3

// document is the file of -J. Its booleans are strings.
type document struct {
	Version     int      `json:"version"`
	Start       string   `json:"start_time"`
	Args        []string `json:"args"`
	Env         []string `json:"env"`
	NCCLVersion int      `json:"nccl_version"`
	Gocomm      producer `json:"gocomm"`
	Config      settings `json:"config"`
	Results     []line   `json:"results"`

	OutOfBounds *outOfBounds `json:"out_of_bounds,omitempty"`
	Average     *average     `json:"average_bus_bandwidth,omitempty"`
	Errors      []string     `json:"errors"`
	End         string       `json:"end_time,omitempty"`
}

type producer struct {
	Version   string `json:"version"`
	Backend   string `json:"backend"`
	Bootstrap string `json:"bootstrap,omitempty"`
}

type settings struct {
	Threads      int      `json:"nthreads"`
	GPUs         int      `json:"ngpus"`
	MinBytes     int64    `json:"minimum_bytes"`
	MaxBytes     int64    `json:"maximum_bytes"`
	StepFactor   float64  `json:"step_factor,omitempty"`
	StepBytes    int64    `json:"step_bytes,omitempty"`
	Warmup       int64    `json:"warmup_iters"`
	Iters        int64    `json:"iterations"`
	Aggregate    int64    `json:"aggregated_iterations"`
	Checks       int64    `json:"validation"`
	Graph        int64    `json:"graph"`
	Blocking     bool     `json:"blocking_collectives,string"`
	PerIter      bool     `json:"per_iter_timing,string"`
	PerIterSkip  int64    `json:"per_iter_skip"`
	ParallelInit bool     `json:"parallel_init,string"`
	Devices      []device `json:"devices"`
}

type outOfBounds struct {
	Count int  `json:"count"`
	Okay  bool `json:"okay,string"`
}

type average struct {
	Bandwidth float64 `json:"bandwidth"`
	Okay      string  `json:"okay"`
}

// JSON is the results.Format of -J. It shows what its Table has been given.
type JSON struct {
	Table *Table
	Args  []string
}

// Head is empty, as JSON is valid only whole.
func (JSON) Head(*results.Document) []byte { return nil }

// Row is empty too.
func (JSON) Row(*results.Document, results.Row) []byte { return nil }

// Tail returns the file. Of the environment, which may hold secrets, it has only NCCL's settings.
func (j JSON) Tail(doc *results.Document) ([]byte, error) {
	t := j.Table
	c, sizes := t.Config, t.Config.Sweep.Sizes
	d := document{
		Version: jsonVersion, Start: doc.Started.Format(time.DateTime), Args: j.Args, Env: []string{}, NCCLVersion: ncclCode(doc),
		Gocomm: producer{doc.Versions.Gocomm, doc.Backend, doc.Bootstrap}, Results: append([]line{}, t.kept...), Errors: []string{},
		Config: settings{
			Threads: t.Threads, GPUs: t.GPUs, MinBytes: sizes.Min, MaxBytes: sizes.Max, StepFactor: sizes.Factor,
			Warmup: c.Warmup, Iters: c.Iters, Aggregate: c.CallsPerGroup, Checks: c.Checks, Graph: c.GraphLaunches,
			Blocking: c.Wait != backend.WaitAtEnd, ParallelInit: t.ParallelInit, Devices: t.devices(doc),
			PerIter: c.PerIteration, PerIterSkip: c.SkipIterations,
		},
	}
	if sizes.Factor == 0 {
		d.Config.StepBytes = sizes.Step
	}
	for name, value := range doc.NCCLSettings {
		d.Env = append(d.Env, name+"="+value)
	}
	slices.Sort(d.Env)
	if doc.Error != "" {
		d.Errors = append(d.Errors, doc.Error)
	}
	if doc.Complete {
		d.OutOfBounds, d.Average = &outOfBounds{t.failedChecks, gate.Data(t.failedChecks).Passed()}, &average{t.meanBusBW(), "unchecked"}
		if t.MinBusBW != nil {
			d.Average.Okay = strconv.FormatBool(t.Speed().Passed())
		}
	}
	if doc.Complete || doc.Error != "" {
		d.End = time.Now().Format(time.DateTime)
	}
	text, err := json.Marshal(d)
	return append(text, '\n'), err
}

// UnusedName returns name or, if that is taken, the first free one of name.0, name.1 and so on.
func UnusedName(name string) string {
	candidate := name
	for i := 0; ; i++ {
		if _, err := os.Lstat(candidate); err != nil {
			return candidate
		}
		candidate = fmt.Sprintf("%s.%d", name, i)
	}
}
