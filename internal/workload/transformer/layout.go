package transformer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxGPUs bounds the time that it takes to place a layout's groups.
const MaxGPUs = 1 << 20

// Layout is the degree of each kind of parallelism. Their product is the job's GPUs.
type Layout struct {
	TP   int `json:"tp"`
	FSDP int `json:"fsdp"`
	DP   int `json:"dp"`
	PP   int `json:"pp"`
	EP   int `json:"ep"`
	CP   int `json:"cp"`
}

// Whole is the layout of one GPU.
var Whole = Layout{1, 1, 1, 1, 1, 1}

// Axis is a kind of parallelism.
type Axis int

// The axes, in the order of the ranks: neighbours differ in TP.
const (
	TP Axis = iota
	CP
	EP
	FSDP
	DP
	PP
	// Axes is their number.
	Axes
)

// String returns the name of the axis's flag.
func (a Axis) String() string { return [Axes]string{"tp", "cp", "ep", "fsdp", "dp", "pp"}[a] }

// NewLayout returns the layout with these degrees.
func NewLayout(d [Axes]int) Layout {
	return Layout{TP: d[TP], CP: d[CP], EP: d[EP], FSDP: d[FSDP], DP: d[DP], PP: d[PP]}
}

// Degrees is the inverse of NewLayout.
func (l Layout) Degrees() [Axes]int { return [Axes]int{l.TP, l.CP, l.EP, l.FSDP, l.DP, l.PP} }

// DataRanks returns how many ranks have tokens of their own.
func (l Layout) DataRanks() int { return l.EP * l.FSDP * l.DP }

// GPUs returns the size of the job.
func (l Layout) GPUs() int { return l.TP * l.CP * l.PP * l.DataRanks() }

// String returns the flags that ask for l.
func (l Layout) String() string {
	var flags []string
	for axis, degree := range l.Degrees() {
		if degree > 1 {
			flags = append(flags, fmt.Sprintf("--%s %d", Axis(axis), degree))
		}
	}
	return strings.Join(flags, " ")
}

// Check says why a layout does not suit the model.
func (m *Model) Check(l Layout) error {
	gpus := 1
	for _, degree := range l.Degrees() {
		if degree > MaxGPUs/gpus {
			return fmt.Errorf("the degrees multiply to more than %d GPUs", MaxGPUs)
		}
		gpus *= degree
	}
	if len(m.Layers)%l.PP != 0 {
		return fmt.Errorf("--pp %d does not divide the model's %d layers", l.PP, len(m.Layers))
	}
	if l.EP > 1 && !slices.ContainsFunc(m.distinct, func(layer *Layer) bool { return layer.Experts > 0 }) {
		return errors.New("--ep divides a model's experts, and this model has none")
	}
	for _, layer := range m.distinct {
		if layer.Experts%l.EP != 0 {
			return fmt.Errorf("--ep %d does not divide the model's %d experts", l.EP, layer.Experts)
		}
		for _, h := range layer.heads {
			switch {
			case h.count%l.TP != 0:
				return fmt.Errorf("--tp %d does not divide the model's %d %s", l.TP, h.count, h.name)
			case h.linear && h.count%(l.TP*l.CP) != 0:
				return fmt.Errorf("--tp %d times --cp %d does not divide the model's %d %s", l.TP, l.CP, h.count, h.name)
			}
		}
	}
	return nil
}

// Layouts returns every layout of so many GPUs that Check accepts.
func (m *Model) Layouts(gpus int) (all []Layout) {
	divisors := Divisors(gpus)
	var extend func(degrees [Axes]int, axis Axis, left int)
	extend = func(degrees [Axes]int, axis Axis, left int) {
		for _, degree := range divisors {
			if left%degree != 0 || axis == Axes-1 && degree != left {
				continue
			}
			degrees[axis] = degree
			switch layout := NewLayout(degrees); {
			case m.Check(layout) != nil:
			case axis == Axes-1:
				all = append(all, layout)
			default:
				extend(degrees, axis+1, left/degree)
			}
		}
	}
	extend(Whole.Degrees(), 0, gpus)
	return all
}

// Divisors returns those of n, in ascending order.
func Divisors(n int) (all []int) {
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Group is the ranks of a call.
type Group struct {
	Ranks int
	Nodes int // the most that any group of its kind spans
}

// group returns the ranks that differ only in some axes, on nodes that are filled in the order of the ranks.
func (l Layout) group(gpusPerNode int, axes ...Axis) Group {
	members, firsts := l.offsets(gpusPerNode, axes)
	return spanned(members, firsts, gpusPerNode)
}

// ends returns the group of a pipeline's first and last stage.
func (l Layout) ends(gpusPerNode int) Group {
	members, firsts := l.offsets(gpusPerNode, []Axis{PP})
	return spanned([]int{0, members[len(members)-1]}, firsts, gpusPerNode)
}

// offsets returns a group's ranks in ascending order, counted from its first, and the places in a node
// at which such groups start.
func (l Layout) offsets(gpusPerNode int, axes []Axis) (members, firsts []int) {
	members, firsts = []int{0}, []int{0}
	stride := 1
	for axis, degree := range l.Degrees() {
		switch {
		case slices.Contains(axes, Axis(axis)):
			members = repeated(members, degree, stride)
		case stride%gpusPerNode != 0:
			firsts = repeated(firsts, min(degree, gpusPerNode), stride)
			for i := range firsts {
				firsts[i] %= gpusPerNode
			}
			slices.Sort(firsts)
			firsts = slices.Compact(firsts)
		}
		stride *= degree
	}
	return members, firsts
}

func repeated(offsets []int, times, stride int) []int {
	all := make([]int, 0, len(offsets)*times)
	for i := range times {
		for _, offset := range offsets {
			all = append(all, i*stride+offset)
		}
	}
	return all
}

func spanned(members, firsts []int, gpusPerNode int) Group {
	g := Group{Ranks: len(members)}
	for _, first := range firsts {
		nodes, nextNode := 0, 0
		for _, member := range members {
			if rank := first + member; rank >= nextNode {
				nodes, nextNode = nodes+1, rank-rank%gpusPerNode+gpusPerNode
			}
		}
		g.Nodes = max(g.Nodes, nodes)
	}
	return g
}
