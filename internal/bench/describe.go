package bench

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/job/version"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// site is what a rank tells rank 0 about itself.
type site struct {
	Host     string
	Pid      int
	Device   *backend.Device
	Settings map[string]string
}

// describeRun returns the document, without rows. Only rank 0's lists the hosts and devices.
func describeRun(j *job.Job, config Config, info backend.Info, settings map[string]string) (results.Document, error) {
	doc := results.Document{
		Schema: results.Schema, Kind: "benchmark", Backend: info.Backend, Ranks: j.Size, Nodes: j.Hosts, Started: time.Now(),
		Versions: results.Versions{
			Gocomm: version.String(), MPI: j.MPIVersion, MPIPath: j.MPIPath,
			NCCL: info.NCCLVersion, NCCLPath: info.NCCLPath, CUDA: info.CUDAVersion,
		},
		Devices: []results.Device{}, NCCLSettings: settings, Method: describeMethod(config, info),
	}
	own := site{Host: j.Hostname, Pid: os.Getpid(), Device: info.Device}
	if j.LocalRank == 0 {
		own.Settings = doc.NCCLSettings
	}
	sites, err := job.Gather(j, own)
	for rank, s := range sites {
		if j.HostOf[rank] == len(doc.Hosts) {
			if maps.Equal(s.Settings, doc.NCCLSettings) {
				s.Settings = nil
			}
			doc.Hosts = append(doc.Hosts, results.Host{Name: s.Host, NCCLSettings: s.Settings})
		}
		host := &doc.Hosts[j.HostOf[rank]]
		host.Ranks, doc.Processes = append(host.Ranks, rank), append(doc.Processes, results.Process{ID: s.Pid})
		if d := s.Device; d != nil {
			doc.Devices = append(doc.Devices, results.Device{
				Rank: rank, Host: s.Host, Ordinal: d.Ordinal, Name: d.Name, UUID: d.UUID, PCIBusID: d.PCIBusID,
			})
		}
	}
	return doc, err
}

func describeMethod(config Config, info backend.Info) results.Method {
	m := results.Method{
		Routines: words.Names(config.Routines), DTypes: words.Names(config.Types), Timer: results.HostTimer, Warmup: config.Warmup,
		Blocking: config.Blocking, GraphLaunches: config.GraphLaunches, Check: config.Check, Algos: config.Algos, Protos: config.Protos,
		OneByOne: config.OneByOne,
	}
	if t := config.Tensor; t.Shape != nil {
		m.Routines, m.Shape = words.Names(t.Routines), t.Shape
	}
	if info.Backend == backend.MPI {
		m.HostTuning = &config.HostTuning
	} else if config.Timer != results.HostTimer {
		m.Timer = results.EventTimer
	}
	if config.Iters > 0 {
		m.Iters = &config.Iters
	}
	if slices.ContainsFunc(config.Routines, routine.Routine.Rooted) {
		m.Root = &config.Root
	}
	return m
}

// setting returns an NCCL variable that is in force, or nil.
func (r *runner) setting(name string) *string {
	if value := r.doc.NCCLSettings[name]; value != "" && r.doc.Backend == backend.NCCL {
		return &value
	}
	return nil
}

// openingNotes are what a reader of this run's figures should know.
func (r *runner) openingNotes() (notes []string) {
	switch {
	case r.config.Emulation != nil: // scripts merge stderr into the table
		return nil
	case !r.job.Launch.Launched():
		notes = append(notes, "note: no launcher started this, so it is one rank and no data crosses a link; "+
			"for more, run: mpirun -np 2 gocomm ... (or srun --mpi=pmix -n 2 gocomm ...)")
	case r.job.Size == 1:
		notes = append(notes, "note: with one rank no data crosses a link, and in place none moves at all")
	}
	chosen := map[string]bool{algoVariable: r.config.Algos != nil, protoVariable: r.config.Protos != nil}
	unset := slices.DeleteFunc([]string{algoVariable, protoVariable}, func(name string) bool { return chosen[name] || r.setting(name) != nil })
	if r.doc.Backend == backend.NCCL && len(unset) > 0 {
		notes = append(notes, fmt.Sprintf("note: %s unset, so NCCL chooses for each size", strings.Join(unset, " and ")))
	}
	return notes
}
