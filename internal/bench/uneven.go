package bench

import (
	"gocomm/internal/backend"
	"gocomm/internal/coll/matrix"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/words"
)

// WithMatrix returns the point of an alltoallv with its shares. The matrix has as many ranks as a group.
func (p Point) WithMatrix(m matrix.Matrix) Point {
	ranks, size := int64(p.Size()), p.Type.Size()
	p.busiest = m.Busiest(size)
	p.Count, p.Splits = (p.busiest+ranks-1)/ranks, new(backend.Splits)
	for peer := 0; peer < p.Size() && !p.idle(); peer++ {
		p.Splits.Send = append(p.Splits.Send, m.Elements(p.rank, peer, size))
		p.Splits.Recv = append(p.Splits.Recv, m.Elements(peer, p.rank, size))
	}
	return p
}

// WithSkew is WithMatrix for an alltoallv that divides the bytes of its even shares by a skew.
func (p Point) WithSkew(skew float64) Point { return p.WithMatrix(p.Skewed(skew)) }

// Skewed returns the matrix of WithSkew.
func (p Point) Skewed(skew float64) matrix.Matrix { return matrix.Skewed(p.Size(), p.Bytes(), skew) }

// MatrixFile measures one alltoallv in each of the sweep's types.
type MatrixFile struct {
	Sweep Sweep
	// Only rank 0 has the file.
	Name   string        `json:"-"`
	Matrix matrix.Matrix `json:"-"`
}

// Measure implements Source.
func (s MatrixFile) Measure(r *Runner) error {
	layout, err := r.OnlyLayout()
	if err != nil {
		return err
	}
	if ranks := s.Matrix.Ranks(); r.Job.Rank == 0 && ranks != layout.Size() {
		return fault.Usage.Errorf("--matrix: %q is for %s, and the call would run on %d; start that many, or give --group-size",
			s.Name, words.Count(ranks, "rank"), layout.Size())
	}
	m, err := job.Broadcast(r.Job, s.Matrix)
	if err != nil {
		return err
	}
	r.Describe(s.Sweep.Routines, s.Sweep.Types)
	r.Doc.Method.Matrix = s.Name
	p := &Plan{Name: routine.AllToAllV.String()}
	for _, call := range Calls(routine.AllToAllV, s.Sweep.Types, nil) {
		for _, pt := range r.Points(layout, call, s.Sweep.PlacementsOf(call.Routine)...) {
			p.Points = append(p.Points, pt.WithMatrix(m))
		}
	}
	return r.MeasureAll(p)
}
