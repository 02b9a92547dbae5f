package html

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

// The plot's edges, in a view of 560 by 330.
const left, right, top, bottom = 56, 540, 14, 298

// quantity is what a chart plots against size.
type quantity struct {
	title string
	axis  func(least, most, start, end float64) axis
	// of gives a point's value and the ends of its spread.
	of func(p series.Point) (value, low, high float64, known bool)
	// isRate means that the chart also has the ideal, and marks the features.
	isRate bool
}

// plottable keeps a damaged file's number from breaking an axis.
func plottable(value float64) bool { return value >= 0 && value < 1e30 }

var (
	bandwidth = quantity{"Bus bandwidth (GB/s)", rateAxis, func(p series.Point) (value, low, high float64, known bool) {
		if p.BusBW == nil || p.Fastest <= 0 {
			return 0, 0, 0, false
		}
		return *p.BusBW, *p.BusBW * p.Time / p.Slowest, *p.BusBW * p.Time / p.Fastest, true
	}, true}
	latency = quantity{"Latency: time per call", timeAxis, func(p series.Point) (value, low, high float64, known bool) {
		return p.Time, p.Fastest, p.Slowest, p.Fastest > 1e-30
	}, false}
)

type chart struct {
	Title  string
	X, Y   axis
	Lines  []line
	Ideals []note
	Marks  []note
}

type line struct {
	*curve
	Path, Band string
	Dots       []note
}

// note is text at a place.
type note struct {
	X, Y coordinate
	Text string
	// Heading is the size of a dot.
	Heading string
	// Style is that of an ideal's curve.
	Style int
}

// drawn returns the points that a log axis can hold, thinned evenly if there are too many.
func (q quantity) drawn(c *curve) []series.Point {
	var points []series.Point
	stride := (len(c.Points) + maxPoints - 1) / maxPoints
	for i, p := range c.Points {
		wanted := i%stride == 0 || i == len(c.Points)-1 || slices.ContainsFunc(c.features, func(f series.Feature) bool { return f.At == i })
		if _, low, high, known := q.of(p); wanted && known && p.Bytes > 0 && plottable(low) && plottable(high) {
			points = append(points, p)
		}
	}
	return points
}

func (q quantity) ideal(p series.Point) (float64, bool) {
	if !q.isRate || p.Ideal == nil {
		return 0, false
	}
	return *p.Ideal, plottable(*p.Ideal)
}

func draw(q quantity, curves []*curve) chart {
	smallest, largest, least, most := math.Inf(1), 0.0, math.Inf(1), 0.0
	for _, c := range curves {
		for _, p := range q.drawn(c) {
			_, low, high, _ := q.of(p)
			if ideal, known := q.ideal(p); known {
				high = max(high, ideal)
			}
			smallest, largest, least, most = min(smallest, float64(p.Bytes)), max(largest, float64(p.Bytes)), min(least, low), max(most, high)
		}
	}
	if largest == 0 {
		return chart{}
	}
	ch := chart{Title: q.title, X: sizeAxis(smallest, largest, left, right), Y: q.axis(least, most, bottom, top)}
	for _, c := range curves {
		if points := q.drawn(c); points != nil {
			ch.addLine(q, c, points)
			ch.addIdeal(q, c.Style, points[len(points)-1])
		}
	}
	return ch
}

func (ch *chart) place(p series.Point, value float64) string {
	return fmt.Sprintf("%s,%s", ch.X.at(float64(p.Bytes)), ch.Y.at(value))
}

func (ch *chart) addLine(q quantity, c *curve, points []series.Point) {
	l := line{curve: c}
	var middle, upper, lower []string
	for _, p := range points {
		value, low, high, _ := q.of(p)
		middle, upper, lower = append(middle, ch.place(p, value)), append(upper, ch.place(p, high)), append(lower, ch.place(p, low))
		dot := note{X: ch.X.at(float64(p.Bytes)), Y: ch.Y.at(value), Heading: fmt.Sprintf("%s (%d B)", words.Bytes(p.Bytes), p.Bytes), Text: describe(c, p)}
		l.Dots = append(l.Dots, dot)
		for _, f := range c.features {
			crowded := func(m note) bool {
				return m.Text == f.Kind && math.Abs(float64(m.X-dot.X)) < 30 && math.Abs(float64(m.Y-dot.Y)) < 16
			}
			if q.isRate && c.Points[f.At].Row == p.Row && !slices.ContainsFunc(ch.Marks, crowded) {
				ch.Marks = append(ch.Marks, note{X: dot.X, Y: dot.Y, Text: f.Kind})
			}
		}
	}
	l.Path = strings.Join(middle, " ")
	if !slices.Equal(upper, lower) {
		slices.Reverse(lower)
		l.Band = strings.Join(append(upper, lower...), " ")
	}
	ch.Lines = append(ch.Lines, l)
}

// addIdeal draws across the chart, since an ideal does not depend on the size.
func (ch *chart) addIdeal(q quantity, style int, p series.Point) {
	ideal, known := q.ideal(p)
	line := note{X: left, Y: ch.Y.at(ideal), Text: "ideal " + results.Rounded(ideal), Style: style}
	if known && !slices.ContainsFunc(ch.Ideals, func(n note) bool { return n.Text == line.Text }) {
		for _, other := range ch.Ideals {
			if math.Abs(float64(other.Y-line.Y)) < 13 { // room for both labels
				line.X += 90
			}
		}
		ch.Ideals = append(ch.Ideals, line)
	}
}

func describe(c *curve, p series.Point) string {
	parts := []string{exact(p.Time) + " µs"}
	if p.Fastest < p.Slowest {
		parts[0] += fmt.Sprintf(" (%s to %s)", results.Rounded(p.Fastest), results.Rounded(p.Slowest))
	}
	if p.BusBW != nil {
		parts = append(parts, "busbw "+exact(*p.BusBW)+" GB/s")
	}
	if p.Efficiency != nil {
		parts = append(parts, fmt.Sprintf("%.1f%% of ideal", *p.Efficiency))
	}
	return c.Label + ": " + strings.Join(parts, ", ")
}

// exact is short, with no exponent.
func exact(value float64) string {
	if value >= 1e5 {
		return fmt.Sprintf("%.0f", value)
	}
	return strconv.FormatFloat(rounded(value), 'f', -1, 64)
}

func rounded(value float64) float64 {
	near, _ := strconv.ParseFloat(short(value), 64)
	return near
}
