// Package matrix holds the bytes that each rank sends to each in an uneven all-to-all.
package matrix

import "gocomm/internal/coll/routine"

// MaxRanks bounds a matrix that is given in full, which every rank must hold.
const MaxRanks = 2048

// Matrix is square. It is given by its Rows, or made by Skewed.
type Matrix struct {
	// Rows[i][j] is the bytes from rank i to rank j.
	Rows [][]int64
	// byDistance[d] is the bytes from any rank to the one d places after it.
	byDistance []int64
}

// Skewed divides each rank's bytes among the ranks as nccl-tests does. With a skew of 0 the shares are
// equal. With 1 they grow in proportion to how many places after the sender the receiver comes.
func Skewed(ranks int, bytes int64, skew float64) Matrix {
	shares, n, total := make([]int64, ranks), float64(ranks), float64(bytes)
	for distance := range shares {
		share := total
		if ranks > 1 { // the conversions keep arm64 from fusing the operations, which would round differently
			share = float64((1-skew)*(total/n)) + float64(skew*(float64(distance)*total/(n*(n-1)/2)))
		}
		shares[distance] = Align(share)
	}
	return Matrix{byDistance: shares}
}

// Align rounds a share down as nccl-tests does.
func Align(bytes float64) int64 {
	return int64(bytes) / routine.ShareAlignment * routine.ShareAlignment
}

// Ranks returns the number of rows.
func (m Matrix) Ranks() int { return max(len(m.Rows), len(m.byDistance)) }

// Elements returns what one rank sends to another, rounded up to whole elements.
func (m Matrix) Elements(from, to int, elementBytes int64) int64 {
	if m.Rows != nil {
		return (m.Rows[from][to] + elementBytes - 1) / elementBytes
	}
	return m.byDistance[(to-from+m.Ranks())%m.Ranks()] / elementBytes
}

// Totals returns the elements that a rank sends and receives, its share to itself included.
func (m Matrix) Totals(rank int, elementBytes int64) (sent, received int64) {
	for peer := range m.Ranks() {
		sent += m.Elements(rank, peer, elementBytes)
		received += m.Elements(peer, rank, elementBytes)
	}
	return sent, received
}

// Busiest returns the most elements that any rank sends or receives.
func (m Matrix) Busiest(elementBytes int64) (elements int64) {
	for rank := range max(len(m.Rows), 1) { // in a skewed matrix, all ranks have the same totals
		sent, received := m.Totals(rank, elementBytes)
		elements = max(elements, sent, received)
	}
	return elements
}
