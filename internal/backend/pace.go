package backend

// Pace spaces out a batch's calls. The zero Pace is the plain loop.
type Pace struct {
	// Aggregate calls make a round, which on a GPU is one NCCL group.
	Aggregate int64
	Wait      Wait
}

// Wait says when a paced batch waits for its calls to finish.
type Wait int

// The waits. With a barrier, each rank then waits for the others too.
const (
	WaitAtEnd Wait = iota
	BarrierEachCall
	WaitEachCall
	// BarrierEachRound leaves the barriers out of the time.
	BarrierEachRound
)

// Registration says how NCCL is told of a buffer.
type Registration int

// The registrations.
const (
	Unregistered Registration = iota
	LocalBuffer
	SymmetricWindow
)

// Registrar is a Comm on GPUs.
type Registrar interface {
	// CanRegister says why the library cannot, or returns nil.
	CanRegister(how Registration) error
	// AllocRegistered is Alloc from NCCL's own allocator, where it has one. Every rank calls it.
	AllocRegistered(bytes int64, how Registration) (Memory, error)
}
