package results

import (
	"slices"
	"strings"
	"time"

	"gocomm/internal/words"
)

// The kinds of document that a Check holds. PairsKind is measurements from a CSV, with no verdict.
const (
	CheckKind = "check"
	PairsKind = "pairs"
)

// Check is the document of gocomm check. docs/check.md describes every field.
type Check struct {
	Kind
	Diagnosed
	Nodes int `json:"nodes"`

	Backend    string     `json:"backend,omitempty"`
	Bootstrap  string     `json:"bootstrap,omitempty"`
	Ranks      int        `json:"ranks,omitempty"`
	Started    time.Time  `json:"started,omitzero"`
	Complete   bool       `json:"complete"`
	Error      string     `json:"error,omitempty"`
	Thresholds Thresholds `json:"bar"`
	// Inspection holds the findings that do not follow from the measurements.
	Inspection []Finding  `json:"inspection"`
	Intervals  []Interval `json:"intervals"`
	// WorstInterval, which counts from 1, is the one whose measurements the document holds.
	WorstInterval int `json:"worst_interval,omitempty"`
	// File is where a report read it from.
	File string `json:"file,omitempty"`
	Measurements
}

// Diagnosed is the part of a check that follows from the rest.
type Diagnosed struct {
	Verdict  string    `json:"verdict,omitempty"`
	Causes   []Cause   `json:"causes,omitzero"`
	Suspects []Suspect `json:"suspects,omitzero"`
	Findings []Finding `json:"findings,omitzero"`
	Typical  Typical   `json:"figures"`
	// Exclude is the suspects, as sbatch --exclude takes them.
	Exclude string `json:"exclude"`
	// References are the typical bandwidths, each with its group and size.
	References []Reference `json:"-"`
	// BeyondPairs are the findings that can affect the verdict or its causes, and that the transfers between hosts do not show.
	BeyondPairs []Finding `json:"-"`
}

// The verdicts of a check.
const (
	Healthy      = "healthy"
	Inconclusive = "inconclusive"
	Unhealthy    = "unhealthy"
)

// Finding is one thing that the check noticed, with its evidence.
type Finding struct {
	Code     string   `json:"code"`
	Severity string   `json:"severity"`
	Category string   `json:"category"`
	Hosts    []string `json:"hosts"`
	Message  string   `json:"message"`
	NextStep string   `json:"next_step"`
	// Part is what the finding points to. Errors about the same part make one Cause.
	Part Part `json:"part,omitzero"`
}

// BlamesHosts reports whether the finding, if it is an error, is about the hardware of its hosts.
func (f Finding) BlamesHosts() bool {
	return f.Category == Hardware && slices.Contains([]string{"", HostPart, GPUPart, NICPart}, f.Part.Kind)
}

// OnAllOf reports whether the finding is about all of several hosts, none of which then stands out.
func (f Finding) OnAllOf(hosts []CheckHost) bool {
	return len(f.Hosts) > 1 && len(f.Hosts) == len(hosts)
}

// Part is something that can be at fault.
type Part struct {
	Kind string `json:"kind"`
	// Name is empty if it is not known.
	Name string `json:"name"`
	// LocalRanks are those that it affects, if that is known.
	LocalRanks []int `json:"local_ranks,omitempty"`
}

// The kinds of part.
const (
	HostPart    = "host"
	GPUPart     = "gpu"
	NICPart     = "nic"
	SwitchPart  = "switch"
	RailPart    = "rail"
	FabricPart  = "fabric"
	SettingPart = "setting"
	// JobPart is never a cause: any faulty part explains an error of the whole job.
	JobPart = "job"
)

// Cause is a part that explains some of a check's errors.
type Cause struct {
	Part
	// Hosts are those that it affects, sorted. They need not be suspects.
	Hosts []string `json:"hosts"`
	// Message and NextStep are those of its first finding.
	Message  string `json:"message"`
	NextStep string `json:"next_step"`
	// Findings are indexes into the check's findings.
	Findings []int `json:"findings"`
}

// Title names the cause and what it affects, in a check of so many hosts.
func (c Cause) Title(hosts int) string {
	affected, rails := words.List(c.Hosts), ""
	if len(c.Hosts) == hosts && hosts > 1 {
		affected = "all hosts"
	}
	if len(c.LocalRanks) > 0 {
		rails = " on local " + words.Ranks(c.LocalRanks)
	}
	switch part := strings.TrimSpace(c.Kind + " " + c.Name); {
	case c.Kind == HostPart && c.Name != "":
		return part
	case c.Kind == GPUPart, c.Kind == NICPart:
		return strings.ToUpper(c.Kind) + part[len(c.Kind):] + " of " + affected + rails
	case c.Kind == RailPart:
		return c.Name + ", which affects " + affected
	default:
		return part + ", which affects " + affected + rails
	}
}

// The severities of a finding. An error makes the verdict unhealthy.
const (
	Error   = "error"
	Warning = "warning"
	Info    = "info"
)

// The categories of a finding. The hosts of an error in Inspection are suspects if it BlamesHosts.
const (
	Hardware      = "hardware"
	Fabric        = "fabric"
	Threshold     = "threshold"
	Configuration = "configuration"
	Coverage      = "method"
)

// The codes of findings that affect the outcome whatever their severity.
const (
	WrongData = "wrong-data"
	// These make a verdict inconclusive.
	FullCounters = "full-counters"
	Unassigned   = "unassigned"
	Unjudged     = "unjudged"
)

// The codes of findings about settings that can imitate bad hardware.
const (
	CostlySetting     = "costly-setting"
	OverridingSetting = "overriding-setting"
)

// SettingsToRuleOut returns the indexes of the findings about such settings, if a part is blamed and
// they are not causes themselves.
func (d Diagnosed) SettingsToRuleOut() (findings []int) {
	inCause, blamed := map[int]bool{}, len(d.Suspects) > 0
	for _, c := range d.Causes {
		blamed = blamed || c.Kind != SettingPart
		for _, i := range c.Findings {
			inCause[i] = true
		}
	}
	for i, f := range d.Findings {
		if blamed && !inCause[i] && (f.Code == CostlySetting || f.Code == OverridingSetting) {
			findings = append(findings, i)
		}
	}
	return findings
}

// Suspect is a host to take out of service.
type Suspect struct {
	Host       string `json:"host"`
	Reason     string `json:"reason"`
	LocalRanks []int  `json:"local_ranks,omitempty"`
}

// Typical is the bus bandwidth within a typical host, between sound hosts, and of the whole job.
type Typical struct {
	Host *float64 `json:"host_gb_s"`
	Pair *float64 `json:"pair_gb_s"`
	Job  *float64 `json:"job_gb_s"`
}

// Interval sums up one pass of a check that was repeated.
type Interval struct {
	Started  time.Time `json:"started"`
	Verdict  string    `json:"verdict"`
	Suspects []Suspect `json:"suspects"`
	Typical
}

// DefaultTolerance is in percent.
const DefaultTolerance = 10

// Thresholds are what a check's bandwidths are held to. A minimum of 0 sets none.
type Thresholds struct {
	// Tolerance is in percent.
	Tolerance     float64 `json:"tolerance_pct"`
	MinBusBW      float64 `json:"min_busbw_gb_s,omitempty"`
	MinEfficiency float64 `json:"min_efficiency_pct,omitempty"`
	// Oversubscription is how many times slower the paths between leaves are by design, or 0 if that was not stated.
	Oversubscription float64     `json:"oversubscription,omitempty"`
	Baseline         []Reference `json:"baseline,omitempty"`
	Expected         Expected    `json:"expect,omitzero"`
	// Strict makes every warning an error.
	Strict bool `json:"strict,omitempty"`
	// BaselineBackend is empty if the baseline does not say.
	BaselineBackend string `json:"baseline_backend,omitempty"`
	// BaselineFlaw says why nothing can pass against the baseline, if so.
	BaselineFlaw string `json:"baseline_flaw,omitempty"`
}

// Extent is the ranks and hosts of an allreduce, or zero for a transfer between two hosts.
type Extent struct {
	Ranks int `json:"ranks,omitempty"`
	Nodes int `json:"nodes,omitempty"`
}

// Reference is a group's bus bandwidth. Bytes is 0 if the size is unknown.
type Reference struct {
	Extent
	Bytes int64   `json:"bytes"`
	BusBW float64 `json:"busbw_gb_s"`
}
