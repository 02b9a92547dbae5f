package tune

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// allRoutines is the Routine of a choice that holds for every collective.
const allRoutines = "all"

// Document is the output of gocomm tune.
type Document struct {
	results.Kind
	Complete     bool              `json:"complete"`
	Started      time.Time         `json:"started"`
	Ranks        int               `json:"ranks"`
	Nodes        int               `json:"nodes"`
	Versions     results.Versions  `json:"versions"`
	Hosts        []results.Host    `json:"hosts"`
	Devices      []results.Device  `json:"devices"`
	NCCLSettings map[string]string `json:"nccl_settings"`
	Collectives  []*Collective     `json:"collectives"`
	// Conf has the lines of the nccl.conf that set something.
	Conf     []string `json:"conf"`
	Warnings []string `json:"warnings"`
}

// Collective is the calls that share a setting, and how each setting did on them.
type Collective struct {
	Routine      string   `json:"routine"`
	Calls        []Call   `json:"calls"`
	DefaultTotal float64  `json:"default_total_us"`
	Settings     []Result `json:"settings"`
	// Unavailable are the settings under which NCCL refused some call.
	Unavailable []Setting `json:"unavailable"`
	Leader      *Leader   `json:"leader"`
	Recommended *Setting  `json:"recommended"`

	indices []int // of Calls, in the Search
	jobsOwn bool
}

// Result is how a setting did in the search. A negative change is faster than the defaults.
type Result struct {
	Setting
	Total  float64   `json:"total_us"`
	Change float64   `json:"change_pct"`
	Worst  float64   `json:"worst_call_pct"`
	Times  []float64 `json:"times_us"`
}

// Leader is the setting that led the search, and how it did when it was measured again.
type Leader struct {
	Setting
	Rounds []float64 `json:"rounds_pct"`
	Wins   int       `json:"wins"`
	Change float64   `json:"change_pct"`
}

// NewDocument describes the cluster as a run's document does.
func NewDocument(run results.Document, collectives []*Collective, warnings []string) *Document {
	return &Document{
		Kind: results.NewKind("tune"), Complete: true, Started: run.Started, Ranks: run.Ranks, Nodes: run.Nodes, Versions: run.Versions,
		Hosts: run.Hosts, Devices: run.Devices, NCCLSettings: run.NCCLSettings,
		Collectives: collectives, Conf: assignments(collectives), Warnings: append([]string{}, warnings...),
	}
}

// cluster says in lines of printable text what was measured on.
func (d *Document) cluster() []string {
	const maxLength = 200
	var hosts, gpus []string
	for _, host := range d.Hosts {
		hosts = append(hosts, words.Printable(host.Name, maxLength))
	}
	for _, device := range d.Devices {
		if name := words.Printable(device.Name, maxLength); !slices.Contains(gpus, name) {
			gpus = append(gpus, name)
		}
	}
	return []string{
		fmt.Sprintf("%s on %s (%s), GPU: %s", words.Count(d.Ranks, "rank"), words.Count(d.Nodes, "host"), words.List(hosts), words.List(gpus)),
		fmt.Sprintf("NCCL %s, CUDA %s, gocomm %s, %s", d.Versions.NCCL, d.Versions.CUDA, d.Versions.Gocomm, d.Started.UTC().Format(time.DateOnly)),
	}
}

func (c *Collective) workload() string {
	low, high := c.Calls[0].Bytes, c.Calls[0].Bytes
	for _, call := range c.Calls {
		low, high = min(low, call.Bytes), max(high, call.Bytes)
	}
	sizes := "of " + words.Bytes(low)
	if high > low {
		sizes = fmt.Sprintf("from %s to %s", words.Bytes(low), words.Bytes(high))
	}
	return fmt.Sprintf("%s: %s %s", c.Routine, words.Count(len(c.Calls), "distinct call"), sizes)
}

func (c *Collective) conclusion() string {
	l := c.Leader
	switch {
	case l == nil:
		return fmt.Sprintf("No setting that can be recommended saves %g%%.", 100*minGain)
	case c.Recommended == nil:
		return fmt.Sprintf("%s led, but won %d of %d further rounds, so its lead may be noise.", l.Setting, l.Wins, len(l.Rounds))
	}
	text := fmt.Sprintf("%s saves %.1f%% of the time, and won %d of %d further rounds.", l.Setting, -l.Change, l.Wins, len(l.Rounds))
	if worst := c.Settings[slices.IndexFunc(c.Settings, func(r Result) bool { return r.Setting == l.Setting })].Worst; worst > 100*minGain {
		text += fmt.Sprintf(" Some calls take up to %.0f%% longer.", worst)
	}
	return text
}

func (c *Collective) recommends(s Setting) bool { return c.Recommended != nil && *c.Recommended == s }

func (c *Collective) table() string {
	rows := [][]string{{"algo", "proto", "total (us)", "change", "worst call"}}
	for _, r := range c.Settings {
		row := []string{r.Algo, r.Proto, results.Rounded(r.Total), fmt.Sprintf("%+.1f%%", r.Change), fmt.Sprintf("%+.1f%%", r.Worst)}
		switch {
		case r.Setting == Defaults:
			row = row[:3]
		case c.recommends(r.Setting):
			row = append(row, "recommended")
		case !r.safe():
			row = append(row, "never forced")
		case !c.mayRecommend(r.Setting):
			row = append(row, "needs the job's calls")
		}
		rows = append(rows, row)
	}
	text := c.workload() + "\n" + results.Aligned(rows)
	if len(c.Unavailable) > 0 {
		text += words.Wrap("NCCL cannot run every call with "+strings.Join(words.Names(c.Unavailable), ", ")+".", words.Width) + "\n"
	}
	return text + words.Wrap(c.conclusion(), words.Width) + "\n"
}

// WriteTable writes each setting's total, and the answer.
func (d *Document) WriteTable(w io.Writer) error {
	text := comments(d.cluster())
	for _, c := range d.Collectives {
		text += "\n" + c.table()
	}
	if len(d.Conf) == 0 {
		text += "\n" + defaultsAreBest + "\n"
	} else {
		text += "\nFor nccl.conf:\n" + strings.Join(d.Conf, "\n") + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteCSV writes a line for each collective and setting.
func (d *Document) WriteCSV(w io.Writer) error {
	records := [][]string{{"routine", "algo", "proto", "total_us", "default_total_us", "change_pct", "worst_call_pct", "recommended"}}
	for _, c := range d.Collectives {
		for _, r := range c.Settings {
			records = append(records, []string{
				c.Routine, r.Algo, r.Proto, results.Cell(&r.Total), results.Cell(&c.DefaultTotal), results.Cell(&r.Change), results.Cell(&r.Worst),
				fmt.Sprint(c.recommends(r.Setting)),
			})
		}
	}
	return results.WriteCSV(w, records)
}
