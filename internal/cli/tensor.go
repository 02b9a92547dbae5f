package cli

import (
	"fmt"
	"strconv"
	"strings"

	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// maxElements is beyond any rank's memory, and keeps the size of a gathered tensor from overflowing.
const maxElements = 1 << 40

// readTensor reads what --shape asks for.
func readTensor(v *values, types []dtype.Type, ops []dtype.Op) *bench.Tensor {
	v.excludes("shape", "patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if v.IsSet("placement") && !strings.EqualFold(v.String("placement"), results.OutOfPlace) {
		v.refuse("--placement: the routines that take --shape run only out of place")
	}
	routines := list(v, "routine", routine.AllOnAxes(), routine.ParseOnAxis)
	return &bench.Tensor{Routines: routines, Types: types, Ops: ops, Shape: read(v, "shape", parseShape)}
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
		if length > maxElements/shape.Elements() {
			return nil, fmt.Errorf("%q has more than %d elements", text, int64(maxElements))
		}
		shape = append(shape, length)
	}
	return shape, nil
}
