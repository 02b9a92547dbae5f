package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/job/version"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Recorder prints and saves a run as it goes.
type Recorder interface {
	// Record takes the document as it now is, the rows that it has just gained, and the number still to come.
	Record(doc results.Document, added []results.Row, left int) error
}

// newDocument describes the job. Only rank 0's document lists the hosts and devices.
func newDocument(j *job.Job, o Options, info backend.Info, settings map[string]string) (results.Document, error) {
	doc := results.Document{
		Schema: results.Schema, Kind: "benchmark", Backend: info.Backend, Bootstrap: j.Bootstrap, Ranks: j.Size, Nodes: j.Hosts, Started: time.Now(),
		Versions: results.Versions{
			Gocomm: version.String(), MPI: j.MPIVersion, MPIPath: j.MPIPath,
			NCCL: info.NCCLVersion, NCCLPath: info.NCCLPath, CUDA: info.CUDAVersion,
		},
		Method: results.Method{
			Timer: results.EventTimer, Warmup: o.Warmup, Blocking: o.Wait != backend.WaitAtEnd, GraphLaunches: o.GraphLaunches,
			Check: o.Checks > 0, Algos: o.Algos, Protos: o.Protos,
		},
		NCCLSettings: settings, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{}, Results: []results.Row{},
	}
	if info.Backend == backend.MPI {
		doc.Method.HostTuning = &o.Backend.TuneHost
	}
	if o.HostClock {
		doc.Method.Timer = results.HostTimer
	}
	if o.Iters > 0 {
		doc.Method.Iters = &o.Iters
	}
	type rankInfo struct {
		Host     string
		Device   *backend.Device
		Settings map[string]string
	}
	own := rankInfo{Host: j.Hostname, Device: info.Device}
	if j.LocalRank == 0 {
		own.Settings = settings
	}
	all, err := job.Gather(j, own)
	for rank, each := range all {
		if j.HostOf[rank] == len(doc.Hosts) {
			if maps.Equal(each.Settings, settings) {
				each.Settings = nil
			}
			doc.Hosts = append(doc.Hosts, results.Host{Name: each.Host, NCCLSettings: each.Settings})
		}
		host := &doc.Hosts[j.HostOf[rank]]
		host.Ranks = append(host.Ranks, rank)
		if d := each.Device; d != nil {
			doc.Devices = append(doc.Devices, results.Device{
				Rank: rank, Host: each.Host, Ordinal: d.Ordinal, Name: d.Name, UUID: d.UUID, PCIBusID: d.PCIBusID,
			})
		}
	}
	return doc, err
}

// Describe names in the document what the source is going to measure.
func (r *Runner) Describe(routines []routine.Routine, types []dtype.Type) {
	r.Doc.Method.Routines, r.Doc.Method.DTypes = words.Names(routines), words.Names(types)
	if slices.ContainsFunc(routines, routine.Routine.Rooted) {
		r.Doc.Method.Root = &r.Options.Root
	}
}

// Record adds rows to the document. left is the number still to come, or 0 if that is unknown.
func (r *Runner) Record(left int, rows ...results.Row) error {
	if r.Job.Rank != 0 {
		return nil
	}
	if len(rows) > 0 {
		r.Doc.Results, r.Doc.CutShort = append(r.Doc.Results, rows...), r.outOfMemory
	}
	return r.recorder.Record(r.Doc, rows, left)
}

// warn adds to the document's warnings those that it lacks.
func (r *Runner) warn(warnings ...string) error {
	for _, text := range warnings {
		if !slices.Contains(r.Doc.Warnings, text) {
			r.Doc.Warnings = append(r.Doc.Warnings, text)
		}
	}
	return r.Record(0)
}

// announce starts the output once there is something to measure, and reports what is skipped.
func (r *Runner) announce(p *Plan) error {
	r.skips = append(r.skips, p.skips...)
	var warnings []string
	if !r.begun {
		if len(p.Points) == 0 {
			return nil
		}
		r.begun, warnings = true, r.hints(p)
	}
	for _, s := range r.skips {
		r.Doc.Skipped = append(r.Doc.Skipped, s.Skipped)
		warnings = append(warnings, s.heading+": "+s.String())
	}
	r.skips = nil
	return r.warn(warnings...)
}

// hints are what a reader of this run's results should know.
func (r *Runner) hints(p *Plan) (notes []string) {
	switch {
	case r.Options.NoHints:
		return nil
	case !r.Job.Launch.Launched():
		notes = append(notes, "note: no launcher started this, so it is one rank and no data crosses a link; "+
			"for more, run: gocomm -g 2 ... (or mpirun -np 2 gocomm ..., or srun --mpi=pmix -n 2 gocomm ...)")
	case r.Job.Size == 1:
		notes = append(notes, "note: with one rank no data crosses a link, and an in-place call moves no data at all")
	}
	var unset []string
	if r.Options.Algos == nil && r.setting(algoVariable) == nil {
		unset = append(unset, algoVariable)
	}
	if r.Options.Protos == nil && r.setting(protoVariable) == nil {
		unset = append(unset, protoVariable)
	}
	if r.Doc.Backend == backend.NCCL && len(unset) > 0 {
		notes = append(notes, fmt.Sprintf("note: %s unset, so NCCL chooses for each size", strings.Join(unset, " and ")))
	}
	if r.Doc.Backend == backend.NCCL && slices.ContainsFunc(p.Points, Point.hidesNICs) {
		notes = append(notes, "note: an allreduce on two hosts does not test the NICs, because the links within each host can limit it first; "+
			"gocomm check tests every NIC")
	}
	return append(notes, r.settingWarnings...)
}

// hidesNICs reports whether NCCL can send so little of the call between hosts that a slow NIC does not show.
func (p Point) hidesNICs() bool {
	return p.Routine == routine.AllReduce && p.maxHosts == 2 && p.Size() > 2
}

// setting returns an NCCL variable that is in force, or nil.
func (r *Runner) setting(name string) *string {
	if value := r.Doc.NCCLSettings[name]; value != "" && r.Doc.Backend == backend.NCCL {
		return &value
	}
	return nil
}

// finishDocument records how the run ended. A run that measured nothing is an error.
func (r *Runner) finishDocument() error {
	if !r.begun {
		// The reason for skipping the largest size is the one that a user cannot see in the flags.
		cause := slices.MaxFunc(r.skips, func(a, b skip) int { return cmp.Compare(a.MaxBytes, b.MaxBytes) })
		return cause.code.Errorf("nothing to measure: %s", cause)
	}
	r.Doc.Complete = !r.outOfMemory
	return r.Record(0)
}
