package results

import "strings"

// Shape is the lengths of a tensor's axes.
type Shape []int64

// Elements returns the product of the lengths.
func (s Shape) Elements() int64 {
	all := int64(1)
	for _, length := range s {
		all *= length
	}
	return all
}

// String has no commas, which a spreadsheet would take for those of a number.
func (s Shape) String() string {
	lengths := make([]string, len(s))
	for i, length := range s {
		lengths[i] = plain(length)
	}
	return strings.Join(lengths, "x")
}
