package torchtrace

import (
	"cmp"
	"slices"
	"time"
)

// Span is an interval on one rank's clock.
type Span struct{ Start, End time.Duration }

// Length returns the time from the span's start to its end.
func (s Span) Length() time.Duration { return s.End - s.Start }

// Spans are in order and apart, once merged.
type Spans []Span

// Merged returns the union of the spans, in the same memory.
func (spans Spans) Merged() Spans {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	union := spans[:0]
	for _, s := range spans {
		union = union.add(s)
	}
	return union
}

// add appends s, or extends the last span if s starts within it.
func (spans Spans) add(s Span) Spans {
	if n := len(spans); n > 0 && spans[n-1].Start <= s.Start && s.Start <= spans[n-1].End {
		spans[n-1].End = max(spans[n-1].End, s.End)
		return spans
	}
	return append(spans, s)
}

// Without returns the parts of the spans that others do not cover. Both must be merged.
func (spans Spans) Without(others Spans) (left Spans) {
	for _, s := range spans {
		for len(others) > 0 && others[0].Start < s.End {
			if others[0].Start > s.Start {
				left = append(left, Span{s.Start, others[0].Start})
			}
			s.Start = max(s.Start, others[0].End)
			if others[0].End > s.End {
				break
			}
			others = others[1:]
		}
		if s.Start < s.End {
			left = append(left, s)
		}
	}
	return left
}

// Length returns the sum of the spans' lengths.
func (spans Spans) Length() (sum time.Duration) {
	for _, s := range spans {
		sum += s.Length()
	}
	return sum
}
