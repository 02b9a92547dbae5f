package routine

import (
	"fmt"
	"strings"

	"gocomm/internal/words"
)

// OnAxis is a routine that acts on a tensor's first or last axis.
type OnAxis struct {
	Routine Routine
	Last    bool
}

// AllOnAxes returns every tensor routine.
func AllOnAxes() (all []OnAxis) {
	for _, r := range []Routine{Split, AllGather, ReduceScatter} {
		all = append(all, OnAxis{r, false}, OnAxis{r, true})
	}
	return all
}

// ParseOnAxis finds a tensor routine by any spelling of its name.
func ParseOnAxis(name string) (OnAxis, error) {
	var names []string
	for _, r := range AllOnAxes() {
		if words.Fold(name) == words.Fold(r.String()) {
			return r, nil
		}
		names = append(names, r.String())
	}
	return OnAxis{}, fmt.Errorf("%q does not take a shape%s; the routines that do are %s", name, words.Hint(name, names), strings.Join(names, ", "))
}

func (r OnAxis) String() string {
	if r.Last {
		return r.Routine.String() + "-last"
	}
	return r.Routine.String() + "-first"
}
