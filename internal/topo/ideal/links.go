package ideal

import (
	"cmp"
	"math"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/topo"
)

// Links is what a group has on each of its hosts.
type Links struct{ shares []share }

// Ideal returns the group's ideal bus bandwidth for a routine and the link that sets it, or why there is none.
// algorithm is NCCL_ALGO, or "" if NCCL chooses.
func (l Links) Ideal(r routine.Routine, algorithm string) topo.Capacity {
	if r == routine.Split {
		return topo.Capacity{Unknown: "a split uses no link"}
	}
	c := bw.Cluster{Nodes: len(l.shares), Intra: 1, Inter: 1}
	for _, s := range l.shares {
		c.Ranks += s.Ranks
	}
	if _, err := c.Limits(r.String()); err != nil { // whatever the links
		return topo.Capacity{Unknown: err.Error()}
	}
	intra, inter := l.weakest()
	if unknown := cmp.Or(l.whyNoFormula(r), intra.Unknown, inter.Unknown); unknown != "" {
		return topo.Capacity{Unknown: unknown}
	}
	c.Intra, c.Inter = intra.GBps, inter.GBps
	limits, err := c.Limits(r.String())
	if l.shares[0].OnGPUs {
		limits, err = c.NCCLLimits(r.String(), algorithm)
	}
	switch {
	case err != nil:
		return topo.Capacity{Unknown: err.Error()}
	case limits.Inter < limits.Intra:
		return topo.Capacity{GBps: limits.Inter, Link: inter.Link}
	default:
		return topo.Capacity{GBps: limits.Intra, Link: intra.Link}
	}
}

// weakest returns the least of the capacities that the group uses, or an unknown one.
func (l Links) weakest() (intra, inter topo.Capacity) {
	intra.GBps, inter.GBps = math.Inf(1), math.Inf(1)
	for _, s := range l.shares {
		if s.Ranks > 1 && !s.HostMemory { // memory is taken to outrun the network
			intra = Weaker(intra, s.Intra)
		}
		if len(l.shares) > 1 {
			if s.Inter.Unknown != "" {
				s.Inter.Unknown += "; give --inter-bw"
			}
			inter = Weaker(inter, s.Inter)
		}
	}
	if intra.Unknown != "" {
		intra.Unknown += "; give --intra-bw"
	}
	return intra, inter
}

// Weaker returns the lower of two bandwidths. If either is unknown, so is that.
func Weaker(a, b topo.Capacity) topo.Capacity {
	if a.Unknown != "" || b.Unknown == "" && a.GBps <= b.GBps {
		return a
	}
	return b
}

func (l Links) whyNoFormula(r routine.Routine) string {
	fabrics := map[string]bool{}
	for _, s := range l.shares {
		switch {
		case s.HostMemory && len(l.shares) == 1:
			return "host memory on one node has no link rate"
		case s.Fabric != "" && fabrics[s.Fabric]:
			return "the hosts share an NVLink fabric, so their NICs are not the limit"
		case r.Flow() == routine.Exchange && s.Ranks != l.shares[0].Ranks:
			return r.String() + " has a formula only for equal nodes"
		}
		fabrics[s.Fabric] = true
	}
	return ""
}
