package collectives

import (
	"errors"
	"fmt"
)

// Mesh is this rank's two groups in a grid of ranks, for two-dimensional tensor parallelism. Its place
// in the grid is X.Rank(), Y.Rank().
type Mesh struct{ X, Y *Comm }

// Mesh arranges c's ranks in y rows of x. The X group is a row: x consecutive ranks, which tend to
// share a host. The Y group is a column: y ranks that are x apart. It is collective.
func (c *Comm) Mesh(x, y int) (*Mesh, error) {
	if x < 1 || c.Size()%x != 0 || c.Size()/x != y {
		return nil, fmt.Errorf("a mesh of %d by %d does not fit %d ranks", x, y, c.Size())
	}
	row, err := c.Split(c.Rank()/x, c.Rank())
	if err != nil {
		return nil, err
	}
	column, err := c.Split(c.Rank()%x, c.Rank())
	if err != nil {
		return nil, errors.Join(err, row.Close())
	}
	return &Mesh{X: row, Y: column}, nil
}

// Close releases both groups. It is collective.
func (m *Mesh) Close() error { return errors.Join(m.X.Close(), m.Y.Close()) }
