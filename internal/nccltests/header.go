package nccltests

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/backend"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

var waits = map[backend.Wait]string{
	backend.BarrierEachCall:  "every call is followed by a wait and a barrier",
	backend.WaitEachCall:     "every call is followed by a wait",
	backend.BarrierEachGroup: "every iteration is followed by a wait, and a barrier that is not timed",
}

// process is a rank's, with the number of its group.
type process struct{ ID, Group int }

// gatherProcesses is called by all ranks.
func (t *Table) gatherProcesses(j *job.Job) (err error) {
	own, rule := process{ID: os.Getpid()}, t.Config.Groups
	if rule.Split.Symbol != "" {
		own.Group = rule.Split.Color(j.Rank)
	} else if layout, err := rule.Apply(j.HostOf); err == nil { // the runner reports a bad rule
		own.Group, _ = layout.Find(j.Rank)
	}
	t.processes, err = job.Gather(j, own)
	return err
}

// device is a rank's line in the header.
type device struct {
	Rank    int    `json:"rank"`
	Group   int    `json:"group"`
	Pid     int    `json:"pid"`
	Host    string `json:"hostname"`
	Ordinal int    `json:"device"`
	Bus     string `json:"device_hex"`
	Name    string `json:"device_info"`
}

func (t *Table) devices(doc *results.Document) []device {
	all := make([]device, len(t.processes))
	for _, host := range doc.Hosts {
		for local, rank := range host.Ranks {
			p := t.processes[rank]
			all[rank] = device{rank, p.Group, p.ID, host.Name, local, "0000:00:00", "host memory, no GPU"}
		}
	}
	for _, gpu := range doc.Devices {
		d := &all[gpu.Rank]
		d.Ordinal, d.Name = gpu.Ordinal, gpu.Name
		d.Bus, _, _ = strings.Cut(strings.ToLower(gpu.PCIBusID), ".")
	}
	return all
}

// ncclCode returns NCCL's version as one number, or 0 on host memory.
func ncclCode(doc *results.Document) int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(doc.Versions.NCCL, "%d.%d.%d", &major, &minor, &patch)
	if major == 2 && minor <= 8 {
		return major*1000 + minor*100 + patch
	}
	return major*10000 + minor*100 + patch
}

// No line of the header may hold "bandwidth" or "FAILED", which is how readers find the footer.
func (t *Table) header(doc *results.Document) []byte {
	c, sizes := t.Config, t.Config.Sweep.Sizes
	step := fmt.Sprintf("%d(bytes)", sizes.Step)
	if sizes.Factor != 0 {
		step = strconv.FormatFloat(sizes.Factor, 'f', -1, 64) + "(factor)"
	}
	lines := []string{
		fmt.Sprintf(" nccl-tests version %s nccl-headers=%d nccl-library=%[2]d", release, ncclCode(doc)),
		" Collective test starting: " + t.program(),
		fmt.Sprintf(" nThread %d nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d",
			max(t.Threads, 1), max(t.GPUs, 1), sizes.Min, sizes.Max, step, c.Warmup, c.Iters, max(c.CallsPerGroup, 1), c.Checks, c.GraphLaunches, c.Unalign),
	}
	if wait := waits[c.Wait]; wait != "" {
		lines = append(lines, " Blocking Enabled: "+wait)
	}
	if c.PerIteration {
		lines = append(lines, fmt.Sprintf(" Per-Iteration Report: i_* is over the slowest rank of each iteration, without the first %d", c.SkipIterations))
	}
	if t.ParallelInit {
		lines = append(lines, " Parallel Init Enabled: the ranks are processes, and start together")
	}
	lines = slices.Concat(lines, t.remarks(doc), []string{"", " Using devices"})
	for _, d := range t.devices(doc) {
		lines = append(lines, fmt.Sprintf("  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s", d.Rank, d.Group, d.Pid, d.Host, d.Ordinal, d.Bus, d.Name))
	}
	if t.reducedMaxBytes > 0 {
		lines = append(lines, "", fmt.Sprintf(" Reducing maxBytes to %d due to memory limitation", t.reducedMaxBytes))
	}
	var text []byte
	for _, line := range lines {
		text = fmt.Appendf(text, "#%s\n", words.Printable(line, math.MaxInt))
	}
	return append(text, c.columnNames()+t.skipped...)
}

func (c Config) columnNames() string {
	placements := "           out-of-place                       in-place          "
	names, units := "     time   algbw   busbw  #wrong", "     (us)  (GB/s)  (GB/s)        "
	if c.CPUTime {
		names = "  cputime   algbw   busbw  #wrong"
	}
	if c.PerIteration {
		placements = "              out-of-place (+ per-iteration)                                in-place (+ per-iteration)"
		names, units = names+"    i_min    i_max    i_p99    i_cv%", units+"     (us)     (us)     (us)      (%)"
	}
	var lastName, lastUnit string
	if c.Timestamps {
		lastName, lastUnit = "          timestamp", "  %Y-%m-%d %H:%M:%S"
	}
	return "#\n#                                                   " + placements + "\n" +
		"#       size         count      type   redop    root" + names + names + " " + lastName + "\n" +
		"#        (B)    (elements)                          " + units + units + " " + lastUnit + "\n"
}

// remarks say what a reader who takes this for nccl-tests' own output would get wrong.
func (t *Table) remarks(doc *results.Document) []string {
	made := fmt.Sprintf(" gocomm %s, backend %s", doc.Versions.Gocomm, results.BackendTitle(doc.Backend, doc.Bootstrap))
	if t.Program == "" {
		made += fmt.Sprintf(", %s timer, %s", doc.Method.Timer, map[bool]string{true: "median batch", false: "one batch"}[t.Config.Iters == 0])
	}
	remarks := []string{made}
	if !t.routine.HasInPlace() && t.Config.Sweep.Paired {
		remarks = append(remarks, fmt.Sprintf(" gocomm: %s is timed twice on separate buffers", t.routine))
	}
	for _, text := range t.Ignored {
		remarks = append(remarks, " gocomm: "+text)
	}
	if t.JSONName != "" {
		remarks = append(remarks, " Writing JSON output to "+t.JSONName)
	}
	return remarks
}

func (t *Table) program() string { return cmp.Or(t.Program, Program(t.routine)) }
