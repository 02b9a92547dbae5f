package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/coll/algo"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/words"
)

// values converts the text of flags, and keeps the first error so that its callers need not stop for each.
type values struct {
	*cli.Context
	stdio
	err error
}

func read[T any](v *values, name string, parse func(text string) (T, error)) T {
	value, err := parse(v.String(name))
	if err != nil {
		v.refuse("%s: %w", v.spelling(name), err)
	}
	return value
}

// spelling returns "-b/--minbytes".
func (v *values) spelling(name string) string {
	if f := flagNamed(name, v.App.Flags); f != nil && len(f.Names()) > 1 {
		return fmt.Sprintf("-%s/--%s", f.Names()[1], name)
	}
	return "--" + name
}

func (v *values) size(name string) int64 { return read(v, name, bw.ParseSize) }

func (v *values) whole(name string, minimum int64) int64 {
	return read(v, name, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < minimum {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, minimum, math.MaxInt32)
		}
		return n, nil
	})
}

// number reads a finite number that is valid. wanted describes such a number.
func (v *values) number(name, wanted string, valid func(float64) bool) float64 {
	number, err := strconv.ParseFloat(v.String(name), 64)
	if err != nil || math.IsInf(number, 0) || !valid(number) {
		v.refuse("%s: %q is not %s", v.spelling(name), v.String(name), wanted)
		return 0
	}
	return number
}

func (v *values) above(name string, floor float64) float64 {
	return v.number(name, fmt.Sprintf("a number above %g", floor), func(n float64) bool { return n > floor })
}

// bandwidth returns 0 for a flag that was not given. The bounds keep every result finite.
func (v *values) bandwidth(name string) float64 {
	if !v.IsSet(name) {
		return 0
	}
	return v.number(name, "a positive number of GB/s, such as 450 or 0.025", func(n float64) bool { return n >= 1e-9 && n <= 1e9 })
}

func (v *values) seconds(name string) time.Duration {
	const maxSeconds = 1e9 // well within a time.Duration
	seconds := v.number(name, "a number of seconds", func(n float64) bool { return n >= 0 })
	return time.Duration(math.Ceil(min(seconds, maxSeconds) * float64(time.Second)))
}

// percent may end in %, as --tolerance may. It returns 0 for a flag that has no value.
func (v *values) percent(name string) float64 {
	if !v.IsSet(name) && v.String(name) == "" {
		return 0
	}
	return read(v, name, func(text string) (float64, error) {
		percent, err := parseTolerance(text)
		if err != nil || percent == 0 {
			return 0, fmt.Errorf("%q is not a number above 0, such as 70", text)
		}
		return percent, nil
	})
}

// optionalWhole returns 0 for a flag that was not given.
func (v *values) optionalWhole(name string) int {
	if !v.IsSet(name) {
		return 0
	}
	return int(v.whole(name, 1))
}

// refuse records a usage error, unless there is one already.
func (v *values) refuse(format string, args ...any) {
	if v.err == nil {
		v.err = fault.Usage.Errorf(format, args...)
	}
}

// excludes refuses a flag together with any of the others.
func (v *values) excludes(name string, others ...string) {
	for _, other := range others {
		if v.IsSet(name) && v.IsSet(other) {
			v.refuse("%s and %s exclude each other", v.spelling(name), v.spelling(other))
		}
	}
}

// oneOf returns a parser of known names, which it compares after fold.
func oneOf(known []string, fold func(string) string) func(string) (string, error) {
	return func(text string) (string, error) {
		if i := slices.IndexFunc(known, func(k string) bool { return fold(k) == fold(text) }); i >= 0 {
			return known[i], nil
		}
		return "", fmt.Errorf("%q is not one of %s%s", text, strings.Join(known, ", "), words.Hint(text, known))
	}
}

func (v *values) choice(name string, choices ...string) string {
	return read(v, name, oneOf(choices, strings.ToLower))
}

// tunings reads a list of NCCL's algorithms or protocols, or returns nil for a flag that has no value.
// "all" is the known ones, without NCCL's default.
func (v *values) tunings(name string, known []string) []string {
	if !v.IsSet(name) && strings.Join(v.StringSlice(name), "") == "" {
		return nil
	}
	return list(v, name, known, oneOf(slices.Concat(known, []string{algo.Default}), words.Fold))
}

// destination reads outputFlags. Any of moreFormats leaves the Format nil.
func (v *values) destination(moreFormats ...string) writer.Destination {
	formats := map[string]results.Format{"table": results.Table, "csv": results.CSV, "json": results.JSON}
	format := formats[v.choice("format", slices.Concat(formatNames, moreFormats)...)]
	return writer.Destination{Format: format, Files: v.StringSlice("output"), Guard: v.guard()}
}

// list reads names with commas between them, or "all". A name given twice counts once.
func list[T comparable](v *values, name string, all []T, parse func(string) (T, error)) []T {
	return read(v, name, func(string) (chosen []T, err error) {
		for item := range strings.SplitSeq(strings.Join(v.StringSlice(name), ","), ",") {
			named := all
			if !strings.EqualFold(strings.TrimSpace(item), "all") {
				one, err := parse(item)
				if err != nil {
					return nil, err
				}
				named = []T{one}
			}
			for _, each := range named {
				if !slices.Contains(chosen, each) {
					chosen = append(chosen, each)
				}
			}
		}
		return chosen, nil
	})
}
