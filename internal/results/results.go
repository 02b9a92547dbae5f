// Package results is the one format for measurements, and its forms as a table, CSV and JSON.
// docs/formats.md describes every field. A field, once released, keeps its name and meaning.
package results

import (
	"time"

	"gocomm/internal/coll/groups"
)

// Schema is the version of the format.
const Schema = 1

// Document is a run: where it ran, how it measured, and what it found.
type Document struct {
	Schema    int       `json:"schema"`
	Kind      string    `json:"kind"`
	Backend   string    `json:"backend"`
	Bootstrap string    `json:"bootstrap,omitempty"`
	Ranks     int       `json:"ranks"`
	Nodes     int       `json:"nodes"`
	Complete  bool      `json:"complete"`
	Error     string    `json:"error,omitempty"`
	Started   time.Time `json:"started"`

	Versions     Versions          `json:"versions"`
	Hosts        []Host            `json:"hosts"`
	Devices      []Device          `json:"devices"`
	NCCLSettings map[string]string `json:"nccl_settings"`
	Method       Method            `json:"method"`
	Pattern      *Pattern          `json:"pattern,omitempty"`
	Source       *Source           `json:"source,omitempty"`

	Warnings []string  `json:"warnings"`
	Skipped  []Skipped `json:"skipped"`
	Results  []Row     `json:"results"`
	Models   []Model   `json:"models,omitempty"`

	// CutShort means that the run was known to be incomplete when its latest row was written.
	CutShort bool `json:"-"`
}

// Versions names the software on rank 0.
type Versions struct {
	Gocomm   string `json:"gocomm"`
	MPI      string `json:"mpi"`
	MPIPath  string `json:"mpi_path"`
	NCCL     string `json:"nccl,omitempty"`
	NCCLPath string `json:"nccl_path,omitempty"`
	CUDA     string `json:"cuda,omitempty"`
	// NCCLTests is there in a run that was read from its output.
	NCCLTests string `json:"nccl_tests,omitempty"`
}

// Host is a machine in the job.
type Host struct {
	Name  string `json:"name"`
	Ranks []int  `json:"ranks"`
	// NCCLSettings are those of the host's first rank, where they differ from rank 0's.
	NCCLSettings map[string]string `json:"nccl_settings,omitzero"`
}

// Device is a rank's GPU.
type Device struct {
	Rank     int    `json:"rank"`
	Host     string `json:"host"`
	Ordinal  int    `json:"ordinal"`
	Name     string `json:"name"`
	UUID     string `json:"uuid"`
	PCIBusID string `json:"pci_bus_id"`
}

// Method is what was asked for, and the options that affect the figures.
type Method struct {
	Routines      []string       `json:"routines"`
	DTypes        []string       `json:"dtypes"`
	Root          *int           `json:"root"`
	Timer         string         `json:"timer"`
	Warmup        int64          `json:"warmup"`
	WarmupLimit   float64        `json:"warmup_limit_us,omitempty"`
	Iters         *int64         `json:"iters"`
	Blocking      bool           `json:"blocking"`
	GraphLaunches int64          `json:"graph_launches"`
	Check         bool           `json:"check"`
	HostTuning    *bool          `json:"host_tuning"`
	Groups        *Grouping      `json:"groups,omitempty"`
	GroupShapes   []groups.Shape `json:"group_shapes,omitempty"`
	OneByOne      bool           `json:"one_by_one,omitempty"`
	Algos         []string       `json:"algos,omitempty"`
	Protos        []string       `json:"protos,omitempty"`
	Shape         Shape          `json:"shape,omitempty"`
	Matrix        string         `json:"matrix,omitempty"`
	Skew          *float64       `json:"skew,omitempty"`

	// Rows that were read from a file may differ in these, which a table then shows for each.
	RootVaries, ShapeVaries bool `json:"-"`
}

// Grouping describes the groups of a sweep that does not run on the whole job.
type Grouping struct {
	Count   int   `json:"count"`
	Size    int   `json:"size"`
	Nodes   int   `json:"nodes"`
	Members []int `json:"members,omitempty"`
}

// Skipped is a range of one routine's sizes that was not measured.
type Skipped struct {
	Routine  string `json:"routine"`
	MinBytes int64  `json:"min_bytes"`
	MaxBytes int64  `json:"max_bytes"`
	Points   int    `json:"points"`
	Reason   string `json:"reason"`
	Lines    []int  `json:"lines,omitempty"`
}

// The values of a row's Placement, Timer and Statistic.
const (
	InPlace    = "in"
	OutOfPlace = "out"
	HostTimer  = "host"
	EventTimer = "event"
	Mean       = "mean"
	Median     = "median"
)

// Row is one measurement. A nil field is unknown, or does not apply.
type Row struct {
	Routine    string  `json:"routine"`
	DType      string  `json:"dtype"`
	Op         *string `json:"op"`
	Root       *int    `json:"root"`
	Placement  string  `json:"placement"`
	GroupSize  int     `json:"group_size"`
	GroupNodes int     `json:"group_nodes"`
	Algo       *string `json:"algo"`
	Proto      *string `json:"proto"`
	Shape      Shape   `json:"shape,omitempty"`
	Bytes      int64   `json:"bytes"`
	Count      int64   `json:"count"`

	Time       float64  `json:"time_us"`
	AlgBW      *float64 `json:"algbw_gb_s"`
	BusBW      *float64 `json:"busbw_gb_s"`
	Ideal      *float64 `json:"ideal_gb_s"`
	Efficiency *float64 `json:"efficiency_pct"`
	Wrong      *int64   `json:"wrong"`
	WrongRanks int      `json:"wrong_ranks,omitempty"`

	Timer     string    `json:"timer"`
	Statistic string    `json:"statistic"`
	Calls     int64     `json:"calls_per_batch"`
	TimeMin   float64   `json:"time_min_us"`
	TimeMax   float64   `json:"time_max_us"`
	Spread    *float64  `json:"spread_pct"`
	Samples   []float64 `json:"samples_us"`
	Uneven    bool      `json:"uneven"`

	IdealLimit   string      `json:"ideal_limit,omitempty"`
	IdealUnknown string      `json:"ideal_unknown,omitempty"`
	Notes        []Note      `json:"notes,omitempty"`
	Groups       []Group     `json:"groups,omitempty"`
	Pattern      *PatternRow `json:"pattern,omitempty"`
}

// Group is one of several that ran a row at once.
type Group struct {
	Ranks      []int    `json:"ranks"`
	Hosts      []string `json:"hosts"`
	Time       float64  `json:"time_us"`
	BusBW      *float64 `json:"busbw_gb_s"`
	Ideal      *float64 `json:"ideal_gb_s"`
	Efficiency *float64 `json:"efficiency_pct"`
	Outlier    bool     `json:"outlier"`
}

// IsWrong reports whether the row was checked, and its data was wrong.
func (r Row) IsWrong() bool { return r.Wrong != nil && *r.Wrong > 0 }

// Some returns a pointer to value, for a field that may be nil.
func Some[T any](value T) *T { return &value }

// Algorithm returns the row's NCCL_ALGO, or "" if NCCL chose.
func (r Row) Algorithm() string {
	if r.Algo == nil {
		return ""
	}
	return *r.Algo
}
