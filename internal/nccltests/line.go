package nccltests

import (
	"cmp"
	"fmt"
	"strconv"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

const absent = "N/A"

// line is a row of the table, and of the JSON: one size in both placements.
type line struct {
	Size                 int64       `json:"size"`
	Count                int64       `json:"count"`
	Type                 string      `json:"type"`
	Op                   string      `json:"redop"`
	Root                 string      `json:"root"`
	OutOfPlace           *half       `json:"out_of_place"`
	InPlace              *half       `json:"in_place"`
	OutOfPlaceIterations *iterations `json:"out_of_place_per_iter,omitempty"`
	InPlaceIterations    *iterations `json:"in_place_per_iter,omitempty"`
	Iters                int64       `json:"actual_iterations"`
	Experiment           string      `json:"experiment_name"`

	tuning string
}

type half struct {
	// Only one of the two times is set.
	Time    *float64 `json:"time,omitempty"`
	CPUTime *float64 `json:"cpu_time,omitempty"`
	AlgBW   float64  `json:"alg_bw"`
	BusBW   float64  `json:"bus_bw"`
	Wrong   *int64   `json:"nwrong"`

	iterations *iterations
}

var typeNames = map[string]string{
	"float16": "half", "float32": "float", "float64": "double", "float8e4m3": "f8e4m3", "float8e5m2": "f8e5m2",
}

// newLine returns the line that a row belongs in, with both halves empty.
func newLine(r routine.Routine, row results.Row) line {
	l := line{Size: row.Bytes, Count: row.Count, Type: row.DType, Op: "none"}
	if name, differs := typeNames[row.DType]; differs {
		l.Type = name
	}
	switch {
	case row.Op != nil:
		l.Op = *row.Op
	case r == routine.SendRecv:
		l.Op = "sum"
	case r == routine.Hypercube:
		l.Op = ""
	}
	root := -1
	if row.Root != nil {
		root = *row.Root
	}
	l.Root = fmt.Sprintf("%6d", root)
	for _, choice := range []*string{row.Algo, row.Proto} {
		if choice != nil {
			l.tuning += " " + *choice
		}
	}
	return l
}

// newHalf has bandwidths even where nothing moves, as on one rank, since readers take a number.
func newHalf(r routine.Routine, row results.Row) *half {
	h := &half{Time: &row.Time, Wrong: row.Wrong}
	if row.Time > 0 {
		h.AlgBW = bw.Algorithm(row.Bytes, row.Time)
		h.BusBW = h.AlgBW * r.BusFactor(row.GroupSize)
	}
	if r == routine.Hypercube { // nccl-tests counts only the bytes that arrive
		h.AlgBW = h.BusBW
	}
	return h
}

func (l line) String() string {
	return fmt.Sprintf("%12d  %12d  %8s  %6s  %s%s%s", l.Size, l.Count, l.Type, l.Op, l.Root, l.OutOfPlace, l.InPlace)
}

func (h *half) String() string {
	if h == nil {
		return fmt.Sprintf("  %7[1]s  %6[1]s  %6[1]s  %5[1]s", absent)
	}
	wrong := fmt.Sprintf("%5s", absent)
	if h.Wrong != nil {
		wrong = fmt.Sprintf("%6.6g", float64(*h.Wrong))
	}
	return fmt.Sprintf("  %s  %s  %s  %s%s", fit(*cmp.Or(h.CPUTime, h.Time), 7), fit(h.AlgBW, 6), fit(h.BusBW, 6), wrong, h.iterations)
}

// fit writes a value with as many decimals as its column has room for, up to two.
func fit(value float64, width int) string {
	for decimals := 2; decimals >= 0; decimals-- {
		if text := strconv.FormatFloat(value, 'f', decimals, 64); len(text) <= width {
			return fmt.Sprintf("%*s", width, text)
		}
	}
	return fmt.Sprintf("%*.*e", width, width-len("+1e+00"), value)
}
