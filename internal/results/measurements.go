package results

import "gocomm/internal/topo/fabric"

// Measurements is what one pass of a check has measured. Rounds count from 1 within each list.
type Measurements struct {
	Hosts    []CheckHost      `json:"hosts"`
	Within   []WithinHost     `json:"within_hosts"`
	GPUPairs []GPUPair        `json:"gpu_pairs"`
	Job      []JobMeasurement `json:"job"`
	// AtOnce holds the slowest transfer between two hosts while all their local ranks were sending.
	AtOnce []HostPair `json:"pairs_at_once,omitempty"`
	// Pairs must come last, for Check.WriteJSON.
	Pairs []HostPair `json:"pairs"`
}

// CheckHost is a machine in a check. No two have one name.
type CheckHost struct {
	Name  string `json:"name"`
	Ranks []int  `json:"ranks,omitempty"`
	fabric.Location
	// Transport is the one that NCCL chose between hosts.
	Transport string `json:"transport,omitempty"`
	GPUDirect *bool  `json:"gpudirect_rdma,omitempty"`
	// Inventory is nil for a CSV, and where the hardware could not be read.
	Inventory *Inventory `json:"inventory,omitempty"`
}

// Measurement is one group's bandwidth on the plateau, or its failure.
type Measurement struct {
	BusBW *float64 `json:"busbw_gb_s"`
	Round int      `json:"round"`
	// Details is never nil. Millions of rows of a CSV may share one, so it is replaced and never changed.
	*Details
}

// Details is the rest of a Measurement.
type Details struct {
	Bytes int64  `json:"bytes,omitempty"`
	Ideal *Ideal `json:"ideal,omitempty"`
	Wrong int64  `json:"wrong"`
	Error string `json:"error,omitempty"`
	// SeenBy are the ranks that got wrong data, or an error other than a timeout or a lost peer.
	SeenBy []int `json:"seen_by,omitempty"`
}

// Ideal is what a link would allow.
type Ideal struct {
	BusBW float64 `json:"gb_s"`
	Link  string  `json:"link"`
	// Usual is the percentage that sound hardware attains, and 0 if that is not known.
	Usual float64 `json:"usual_pct,omitempty"`
	// Binding means that a bandwidth far below the ideal is a fault.
	Binding bool `json:"binding,omitempty"`
}

// WithinHost is an allreduce on one host. A host of one rank has no bandwidth.
type WithinHost struct {
	Host string `json:"host"`
	Measurement
}

// GPUPair is a transfer from one local rank of a host to another.
type GPUPair struct {
	Host string `json:"host"`
	A    int    `json:"local_rank_a"`
	B    int    `json:"local_rank_b"`
	Measurement
}

// HostPair is a transfer from a rank of host A to the same local rank of host B. The names are
// pointers, never nil, to keep millions of pairs small.
type HostPair struct {
	A         *string `json:"host_a"`
	B         *string `json:"host_b"`
	LocalRank int     `json:"local_rank"`
	Measurement
}

// JobMeasurement is an allreduce on all hosts but those known to fail.
type JobMeasurement struct {
	Ranks int `json:"ranks"`
	Nodes int `json:"nodes"`
	Measurement
}

// Failed reports whether the measurement ended in an error.
func (m *Measurement) Failed() bool { return m.Error != "" }

// IsWrong reports whether any of its data arrived wrong.
func (m *Measurement) IsWrong() bool { return m.Wrong > 0 }

// Broken reports whether it failed or had wrong data.
func (m *Measurement) Broken() bool { return m.Failed() || m.IsWrong() }

// IsDiagonal reports whether it pairs a host with itself, as the diagonal of a matrix does.
func (p *HostPair) IsDiagonal() bool { return *p.A == *p.B }
