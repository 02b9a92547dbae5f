package groups

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Split groups the ranks that get the same color from an operation, as NCCL_TESTS_SPLIT does. The
// zero Split gives all of them color 0.
type Split struct {
	Symbol  string
	Operand int
	// PerProcess, if above 1, is how many consecutive ranks count as one.
	PerProcess int
}

var operations = map[string]string{"&": "AND", "|": "OR", "%": "MOD", "/": "DIV"}

// ParseSplit reads an operation and a number, such as "MOD 8" or "&0x7".
func ParseSplit(text string) (Split, error) {
	for symbol, word := range operations {
		rest, found := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(text)), word)
		if !found {
			rest, found = strings.CutPrefix(rest, symbol)
		}
		operand, err := strconv.ParseUint(strings.TrimSpace(rest), 0, 31)
		switch {
		case !found || err != nil:
		case operand == 0 && (word == "MOD" || word == "DIV"):
			return Split{}, fmt.Errorf("%q divides by zero", text)
		default:
			return Split{Symbol: symbol, Operand: int(operand)}, nil
		}
	}
	return Split{}, fmt.Errorf("%q is not AND, OR, MOD or DIV and a number, such as \"MOD 8\" or \"AND 0x7\"", text)
}

// Color returns the number of a rank's group.
func (s Split) Color(rank int) int {
	rank /= max(s.PerProcess, 1)
	switch s.Symbol {
	case "|":
		return rank | s.Operand
	case "%":
		return rank % s.Operand
	case "/":
		return rank / s.Operand
	default:
		return rank & s.Operand
	}
}

func (s Split) layout(ranks int) (layout Layout, err error) {
	groupOf := map[int]int{}
	for rank := range ranks {
		color := s.Color(rank)
		if _, known := groupOf[color]; !known {
			groupOf[color] = len(layout)
			layout = append(layout, nil)
		}
		layout[groupOf[color]] = append(layout[groupOf[color]], rank)
	}
	if odd := slices.IndexFunc(layout, func(group []int) bool { return len(group) != len(layout[0]) }); odd >= 0 {
		return nil, fmt.Errorf("NCCL_TESTS_SPLIT or its _MASK (%s %d) makes groups of %d and of %d ranks; they must be equal",
			operations[s.Symbol], s.Operand, len(layout[0]), len(layout[odd]))
	}
	return layout, nil
}
