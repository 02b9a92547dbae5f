package liveness

import (
	"crypto/rand"
	"math/bits"
	"slices"
	"strconv"

	"gocomm/internal/job/wire"
)

const maxNeighbors = 8

// Directory is all that a rank needs to reach the others. Its token is a secret.
type Directory struct {
	Token  string
	Hosts  []wire.Host
	HostOf []int
	Ports  []uint16
}

// NewDirectory lists every rank's endpoint under a new token.
func NewDirectory(endpoints []wire.Endpoint) Directory {
	d := Directory{Token: rand.Text()}
	numbers := map[[2]string]int{}
	for _, e := range endpoints {
		key := [2]string{e.Name, e.Namespace}
		if _, known := numbers[key]; !known {
			numbers[key] = len(d.Hosts)
			d.Hosts = append(d.Hosts, e.Host)
		}
		d.HostOf = append(d.HostOf, numbers[key])
		d.Ports = append(d.Ports, e.Port)
	}
	return d
}

func (d Directory) host(rank int) wire.Host { return d.Hosts[d.HostOf[rank]] }

func (d Directory) routes(from, to int) []string {
	return wire.Endpoint{Host: d.host(to), Port: d.Ports[to]}.RoutesFrom(d.host(from))
}

// token differs for each rank, so that a call that reaches the wrong one fails.
func (d Directory) token(callee int) string { return d.Token + strconv.Itoa(callee) }

// isCandidate picks the ranks that are first in line to coordinate: ranks 0 and 1, and the first rank of
// hosts 1, 2, 4 and so on. They are few, and unlikely to fail together.
func (d Directory) isCandidate(rank int) bool {
	host := d.HostOf[rank]
	return rank <= 1 || bits.OnesCount(uint(host)) == 1 && slices.Index(d.HostOf, host) == rank
}

// candidatesBelow returns the lower ranks that a rank asks to coordinate: the candidates and, in case
// its host is cut off, its nearest neighbors on that host.
func (d Directory) candidatesBelow(rank int) (candidates []int) {
	neighbors := 0
	for lower := rank - 1; lower >= 0; lower-- {
		if d.HostOf[lower] == d.HostOf[rank] && neighbors < maxNeighbors {
			neighbors++
		} else if !d.isCandidate(lower) {
			continue
		}
		candidates = append(candidates, lower)
	}
	return candidates
}
