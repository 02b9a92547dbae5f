package main

import (
	"math"
	"slices"

	"gocomm/internal/coll/dtype"
)

// operand is one rank's element. Only two ranks, which change with the index, give more than a
// neutral value, so that even fp8 holds every partial result.
func operand(t dtype.Type, op dtype.Op, rank, ranks, index int) float64 {
	value := float64(1 + (index/ranks+rank)%2)
	switch {
	case op == dtype.Min || op == dtype.Max:
		value = float64((index*5+rank*3)%8 + 1)
		if t.Unsigned() && (index+rank)%3 == 0 {
			value = math.Ldexp(8+value-1, t.Precision()-4) // the top bit is set
		}
	case (rank+index)%ranks >= 2 && op == dtype.Prod:
		return 1
	case (rank+index)%ranks >= 2:
		return 0
	case op == dtype.Avg && !t.Float():
		value = value*20 + float64(index%7)
	case op == dtype.Avg:
		return value * 4
	}
	if !t.Unsigned() && (index+2*rank)%5 == 0 {
		return -value
	}
	return value
}

func reduced(t dtype.Type, op dtype.Op, ranks, index int) float64 {
	values := make([]float64, ranks)
	sum, product := 0.0, 1.0
	for rank := range values {
		values[rank] = operand(t, op, rank, ranks, index)
		sum, product = sum+values[rank], product*values[rank]
	}
	average := sum / float64(ranks)
	if !t.Float() {
		average = math.Trunc(average)
	}
	return [...]float64{
		dtype.Sum: sum, dtype.Prod: product, dtype.Min: slices.Min(values), dtype.Max: slices.Max(values), dtype.Avg: average,
	}[op]
}

// tolerance is two units in the last place for a floating-point average, and otherwise none.
func tolerance(t dtype.Type, op dtype.Op, want float64) float64 {
	if op != dtype.Avg || !t.Float() {
		return 0
	}
	return math.Ldexp(2, math.Ilogb(want)+1-t.Precision())
}

// label is a byte of what a rank sends in a routine that only moves data.
func label(rank, offset int) byte { return byte(1 + (rank*37+offset*11+offset/251)%251) }
