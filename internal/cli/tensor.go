package cli

import (
	"fmt"
	"strconv"
	"strings"

	"gocomm/internal/bench"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// mostElements is beyond any rank's memory, and keeps the size of a gathered tensor from overflowing.
const mostElements = 1 << 40

// readRoutines returns the collectives of a sweep or, with --shape, the operations on a tensor.
func readRoutines(v *values) ([]routine.Routine, bench.Tensor) {
	if !v.IsSet("shape") {
		return list(v, "routine", routine.All(), parseCollective), bench.Tensor{}
	}
	v.excludes("shape", "patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if v.IsSet("placement") && !strings.EqualFold(v.String("placement"), results.OutOfPlace) {
		v.refuse("--placement: the routines that take --shape run only out of place")
	}
	return nil, bench.Tensor{Routines: list(v, "routine", routine.AllOnAxes(), routine.ParseOnAxis), Shape: read(v, "shape", parseShape)}
}

func parseCollective(name string) (routine.Routine, error) {
	if onAxis, err := routine.ParseOnAxis(name); err == nil {
		return 0, fmt.Errorf("%s needs --shape, such as --shape 2048,2,4096", onAxis)
	}
	return routine.Parse(name)
}

func parseShape(text string) (shape results.Shape, err error) {
	for item := range strings.SplitSeq(strings.NewReplacer("x", ",", "×", ",").Replace(text), ",") {
		length, err := strconv.ParseInt(strings.TrimSpace(item), 10, 64)
		if err != nil || length < 1 {
			return nil, fmt.Errorf("%q is not a list of lengths above 0, such as 2048,2,4096", text)
		}
		if length > mostElements/shape.Elements() {
			return nil, fmt.Errorf("%q has more than %d elements", text, int64(mostElements))
		}
		shape = append(shape, length)
	}
	return shape, nil
}
