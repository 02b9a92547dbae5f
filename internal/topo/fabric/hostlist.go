package fabric

import (
	"fmt"
	"strconv"
	"strings"
)

// maxNameBytes is the longest name that DNS allows.
const maxNameBytes = 253

// expand returns the names in one of SLURM's host lists, such as "n[01-04,09],r[1-2]g[1-8]".
func expand(list string, limit int) (names []string, err error) {
	if list == "(null)" {
		return nil, nil
	}
	depth, start := 0, 0
	for i, c := range []byte(list + ",") {
		switch c {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth != 0 || c != ',' && c > ' ' {
			continue
		}
		if i > start {
			more, err := expandName(list[start:i], limit-len(names))
			if err != nil {
				return nil, fmt.Errorf("%.40q %w", list[start:i], err)
			}
			names = append(names, more...)
		}
		start = i + 1
	}
	if depth != 0 {
		return nil, fmt.Errorf("the brackets in %.40q do not match", list)
	}
	return names, nil
}

func expandName(pattern string, limit int) ([]string, error) {
	names := []string{""}
	for pattern != "" {
		prefix, rest, hasRanges := strings.Cut(pattern, "[")
		numbers := []string{""}
		if hasRanges {
			var err error
			var ranges string
			ranges, rest, _ = strings.Cut(rest, "]")
			numbers, err = expandRanges(ranges, limit/len(names))
			if err != nil {
				return nil, err
			}
		}
		if limit < 1 {
			return nil, errTooMany
		}
		var longer []string
		for _, name := range names {
			for _, number := range numbers {
				if len(name)+len(prefix)+len(number) > maxNameBytes {
					return nil, fmt.Errorf("gives a name of more than %d characters", maxNameBytes)
				}
				longer = append(longer, name+prefix+number)
			}
		}
		names, pattern = longer, rest
	}
	return names, nil
}

var errTooMany = fmt.Errorf("makes more than the %d names that a topology may have", maxNames)

// expandRanges pads each number to the width of its range's first.
func expandRanges(ranges string, limit int) (numbers []string, err error) {
	for each := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(each), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 62)
		last, errLast := strconv.ParseUint(to, 10, 62)
		if errFirst != nil || errLast != nil || last < first || len(from) > 20 {
			return nil, fmt.Errorf("has %.20q, which is not a number or a range such as 01-16", each)
		}
		if last-first >= uint64(max(limit-len(numbers), 0)) {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
