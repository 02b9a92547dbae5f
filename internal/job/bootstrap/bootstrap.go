// Package bootstrap is the control plane: how ranks agree, share small values and exchange NCCL's
// unique ID. It never carries measured data.
package bootstrap

// Group is some ranks. Apart from Rank, Size, Hostname and Abort, its methods are collective: every
// rank calls them, in the same order.
type Group interface {
	Rank() int
	Size() int
	// Hostname is this rank's. Hosts may share one, so only SplitByHost tells them apart.
	Hostname() string

	Barrier() error
	// Broadcast returns rank 0's data on every rank.
	Broadcast(data []byte) ([]byte, error)
	// Gather returns every rank's data on rank 0, and nil on the others.
	Gather(data []byte) ([][]byte, error)
	// Max and Sum work element by element. All ranks give as many values, and get the same result.
	Max(values ...float64) ([]float64, error)
	Sum(values ...float64) ([]float64, error)

	// Split returns the ranks that gave the same color, ordered by key.
	Split(color, key int) (Group, error)
	// SplitByHost returns the ranks on this rank's host.
	SplitByHost() (Group, error)
	// Close releases the group. Closing the group of all ranks ends the control plane.
	Close() error
	// Abort ends every rank of the job with an exit code. It returns only if it cannot.
	Abort(code int) error
}
