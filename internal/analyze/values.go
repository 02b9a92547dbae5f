package analyze

import (
	"slices"
	"strings"
	"time"

	"gocomm/internal/workload/c10d"
)

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func unlessUnknown[N int | int64](value N) *N {
	if value == c10d.Unknown {
		return nil
	}
	return &value
}

func orZero[T any](value *T) T {
	if value == nil {
		return *new(T)
	}
	return *value
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// distinct sorts ranks and drops those that repeat.
func distinct(ranks []int) []int {
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// without returns the ranks that are not among the sorted others.
func without(ranks, others []int) []int {
	return slices.DeleteFunc(ranks, func(rank int) bool {
		_, found := slices.BinarySearch(others, rank)
		return found
	})
}

func upTo(n int) []int {
	ranks := make([]int, n)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

func verb(ranks []int, singular, plural string) string {
	if len(ranks) == 1 {
		return singular
	}
	return plural
}

func capital(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }
