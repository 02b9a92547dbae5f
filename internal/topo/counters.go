package topo

// Counter is one reading of an error counter of an RDMA port or an NVLink.
type Counter struct {
	// Device is a NIC's name, or a GPU's bus id if OnGPU is set.
	Device string
	OnGPU  bool
	Name   string
	Count  int
	// Full means that it has reached its maximum, where it stays until it is cleared.
	Full bool
	// AllowedPerSecond is how fast it may rise on a healthy link.
	AllowedPerSecond float64
	// Remote means that a peer, a switch or congestion can raise it, so it does not show that this link is faulty.
	Remote bool
}
