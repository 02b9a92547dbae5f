package dtype

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/words"
)

// Op is a reduction. The values are NCCL's.
type Op int

// The reductions.
const (
	Sum Op = iota
	Prod
	Max
	Min
	Avg
	// MulSum is a sum of inputs that each rank first multiplies by its MulSumFactor. NCCL has no value for
	// it, and only the stand-in for nccl-tests has it.
	MulSum
)

// MulSumFactor is what nccl-tests multiplies a rank's input by.
func MulSumFactor(rank int) float64 { return float64(1 + rank%2) }

var opNames = []string{Sum: "sum", Prod: "prod", Max: "max", Min: "min", Avg: "avg"}

// Ops returns every reduction but MulSum.
func Ops() []Op { return []Op{Sum, Prod, Min, Max, Avg} }

// ParseOp finds a reduction by its NCCL or PyTorch name.
func ParseOp(name string) (Op, error) {
	folded := strings.TrimPrefix(words.Fold(name), "nccl")
	if folded == "product" {
		return Prod, nil
	}
	if i := slices.Index(opNames, folded); i >= 0 {
		return Op(i), nil
	}
	return 0, fmt.Errorf("unknown reduction %q%s; the reductions are %s", name, words.Hint(name, opNames), strings.Join(opNames, ", "))
}

// Valid reports whether o is one of Ops.
func (o Op) Valid() bool { return o >= 0 && int(o) < len(opNames) }

func (o Op) String() string {
	if o == MulSum {
		return "mulsum"
	}
	if !o.Valid() {
		return fmt.Sprintf("op(%d)", int(o))
	}
	return opNames[o]
}
