// Package survey describes a job's hosts: their hardware, libraries and the placement of their ranks.
package survey

import (
	"errors"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"gocomm/internal/backend/gpu"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/ncclenv"
	"gocomm/internal/job/version"
	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/topo/discover"
	"gocomm/internal/words"
)

// Host is one machine, as its first rank sees it.
type Host struct {
	Name  string `json:"name"`
	Ranks []Rank `json:"ranks"`
	topo.Node
	Versions     results.Versions  `json:"versions"`
	NCCLSettings map[string]string `json:"nccl_settings"`
	// Problems say why a GPU or a library cannot be used.
	Problems []string `json:"problems"`
	// TimedOut means that one of its ranks could not read the hardware in time.
	TimedOut bool `json:"-"`
}

// Rank is where one process runs.
type Rank struct {
	Rank int `json:"rank"`
	// CPUs are those that it may use, such as "0-3, 8".
	CPUs string `json:"cpus"`
	// OneCore means that they are one core of several.
	OneCore bool    `json:"one_core,omitempty"`
	GPU     *string `json:"gpu"`
}

type report struct {
	Rank Rank
	Host *Host // from a host's first rank
	// Part is what a later rank sees, where each sees only some of the host's GPUs.
	Part     *topo.Node
	TimedOut bool
}

// Job returns the hosts on rank 0. All ranks call it.
func Job(j *job.Job) ([]Host, error) {
	j.Watchdog.Expect("reading the hardware", job.DefaultStartupTimeout)
	return collect(j, readRank(j, ncclenv.Settings(), true))
}

// Within is Job for hosts whose driver may hang. One that takes longer than limit has only a name.
// The settings select NICs only if forNCCL is set.
func Within(j *job.Job, settings map[string]string, forNCCL bool, limit time.Duration) ([]Host, error) {
	own, err := deadline.Get(deadline.After(limit), func() (report, error) { return readRank(j, settings, forNCCL), nil })
	if err != nil {
		own = report{Rank: rankPlacement(j.Rank), TimedOut: true}
		if j.LocalRank == 0 {
			own.Host = &Host{Name: j.Hostname, Problems: []string{"reading the hardware " + err.Error()}}
		}
	}
	return collect(j, own)
}

// Nominal returns what the hosts' hardware would be without its faults, and the faults of each.
func Nominal(hosts []Host) ([]topo.Node, [][]topo.Fault) {
	nodes := make([]topo.Node, len(hosts))
	for i, h := range hosts {
		nodes[i] = h.Node
	}
	return topo.Nominal(nodes)
}

func collect(j *job.Job, own report) (hosts []Host, err error) {
	if own.Host != nil {
		own.Host.Versions.MPI, own.Host.Versions.MPIPath = j.MPIVersion, j.MPIPath
	}
	reports, err := job.Gather(j, own)
	for rank, r := range reports {
		if r.Host != nil {
			hosts = append(hosts, *r.Host)
		}
		host := &hosts[j.HostOf[rank]]
		host.Ranks = append(host.Ranks, r.Rank)
		if r.Part != nil {
			host.AddGPUs(*r.Part)
		}
		host.TimedOut = host.TimedOut || r.TimedOut
	}
	return hosts, err
}

func readRank(j *job.Job, settings map[string]string, forNCCL bool) report {
	own := readHost(j.Rank, j.LocalRank, settings, forNCCL)
	if own.Host == nil && own.Rank.GPU != nil && seesPartOfHost(j) {
		part := discover.Host(settings, true)
		own.Part = &part
	}
	return own
}

// seesPartOfHost reports whether the launcher gives each rank its own GPUs. SLURM's device cgroups then
// hide the others from NVML too, so no one rank can read the whole host.
func seesPartOfHost(j *job.Job) bool {
	neighbours := 0
	for _, host := range j.HostOf {
		if host == j.HostOf[j.Rank] {
			neighbours++
		}
	}
	return gpu.VisibleGPUs() < neighbours
}

func readHost(rank, localRank int, settings map[string]string, forNCCL bool) report {
	own := report{Rank: rankPlacement(rank)}
	info, err := gpu.Describe(localRank)
	if info.Device != nil {
		own.Rank.GPU = &info.Device.PCIBusID
	}
	if localRank > 0 {
		return own
	}
	absent := errors.Is(err, gpu.ErrAbsent)
	own.Host = &Host{
		NCCLSettings: settings, Problems: []string{},
		Versions: results.Versions{Gocomm: version.String(), NCCL: info.NCCLVersion, NCCLPath: info.NCCLPath, CUDA: info.CUDAVersion},
	}
	own.Host.Name, _ = os.Hostname()
	if !forNCCL {
		settings = nil
	}
	own.Host.Node = discover.Host(settings, !absent)
	if err != nil && !absent {
		own.Host.Problems = append(own.Host.Problems, err.Error())
	}
	return own
}

func rankPlacement(rank int) Rank {
	var set unix.CPUSet
	if unix.SchedGetaffinity(os.Getpid(), &set) != nil { // it has over 1,024 CPUs
		return Rank{Rank: rank, CPUs: words.Count(runtime.NumCPU(), "CPU")}
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return Rank{Rank: rank, CPUs: words.Runs(cpus), OneCore: discover.OneCore(cpus)}
}
