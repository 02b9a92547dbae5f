package results

import (
	"fmt"
	"strconv"
	"strings"

	"gocomm/internal/words"
)

// Call is what identifies a row, beside its size. A field that is unknown or does not apply is zero.
type Call struct {
	Routine, DType, Op, Root, Placement string
	GroupSize, GroupNodes               int
	Algo, Proto, Shape                  string
}

// Call returns what r shares with the other sizes of its sweep.
func (r Row) Call() Call {
	c := Call{
		Routine: r.Routine, DType: r.DType, Op: orElse(r.Op, "", same), Root: orElse(r.Root, "", strconv.Itoa), Placement: r.Placement,
		GroupSize: r.GroupSize, GroupNodes: r.GroupNodes, Algo: orElse(r.Algo, "", same), Proto: orElse(r.Proto, "", same),
	}
	if r.Shape != nil {
		c.Shape = r.Shape.String()
	}
	return c
}

func same(text string) string { return text }

// Traits returns a phrase for each field, in a fixed order, and "" for one that is zero.
func (c Call) Traits() []string {
	phrase := func(format, value string) string {
		if value == "" {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	counted := func(n int, noun string) string {
		if n == 0 {
			return ""
		}
		return words.Count(n, noun)
	}
	return []string{
		c.Routine, c.DType, c.Op, phrase("root %s", c.Root), strings.Replace(phrase("%s place", c.Placement), "out ", "out of ", 1),
		counted(c.GroupSize, "rank"), counted(c.GroupNodes, "host"), c.Algo, c.Proto, phrase("shape %s", c.Shape),
	}
}

func (c Call) String() string { return words.Join(c.Traits()) }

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
