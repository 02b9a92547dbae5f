package html

import (
	"math"
	"strconv"

	"gocomm/internal/words"
)

// axis maps values to a chart's coordinates.
type axis struct {
	scale      func(float64) float64
	low, high  float64 // scaled
	start, end float64
	Ticks      []tick
}

type tick struct {
	At    coordinate
	Label string
}

type coordinate float64

func (c coordinate) String() string { return strconv.FormatFloat(float64(c), 'f', 1, 64) }

func (a axis) at(value float64) coordinate {
	return coordinate(a.start + (a.end-a.start)*min(max((a.scale(value)-a.low)/(a.high-a.low), 0), 1))
}

func (a *axis) mark(value float64, label string) { a.Ticks = append(a.Ticks, tick{a.at(value), label}) }

func sizeAxis(least, most, start, end float64) axis {
	const maxTicks, margin = 6, 0.03
	low, high := math.Log2(least), math.Log2(most)
	if high-low < 2 { // so that there are two ticks
		low, high = math.Floor(low), math.Ceil(high)
	}
	pad := min(max((high-low)*margin, 0.1), 0.9)
	a := axis{scale: math.Log2, low: low - pad, high: high + pad, start: start, end: end}
	step := 1.0
	for _, step = range []float64{1, 2, 5, 10} { // which all land on 1 KiB, 1 MiB and 1 GiB
		if (high-low)/step <= maxTicks {
			break
		}
	}
	for power := math.Ceil((low-pad)/step) * step; power <= high+pad; power += step {
		a.mark(math.Exp2(power), words.Bytes(int64(math.Exp2(power))))
	}
	return a
}

// rateAxis starts at 0, so that heights compare.
func rateAxis(_, most, start, end float64) axis {
	const maxTicks, headroom = 6, 1.04
	most = max(most*headroom, 1e-9)
	unit, step := math.Pow(10, math.Floor(math.Log10(most/maxTicks))), 0.0
	for _, multiple := range []float64{1, 2, 5, 10} {
		if step = unit * multiple; most/step <= maxTicks {
			break
		}
	}
	steps := math.Ceil(most / step)
	a := axis{scale: func(v float64) float64 { return v }, high: steps * step, start: start, end: end}
	for i := 0.0; i <= steps; i++ {
		a.mark(i*step, short(i*step))
	}
	return a
}

func timeAxis(least, most, start, end float64) axis {
	const maxTicks = 8
	a := axis{scale: math.Log10, low: math.Floor(math.Log10(least)), start: start, end: end}
	a.high = max(math.Ceil(math.Log10(most)), a.low+1)
	for power := a.low; power <= a.high; power += math.Ceil((a.high - a.low) / maxTicks) {
		switch value := math.Pow(10, power); {
		case power >= 6:
			a.mark(value, short(value/1e6)+" s")
		case power >= 3:
			a.mark(value, short(value/1e3)+" ms")
		default:
			a.mark(value, short(value)+" µs")
		}
	}
	return a
}

// short keeps six digits, which is more than any measurement has.
func short(value float64) string { return strconv.FormatFloat(value, 'g', 6, 64) }
