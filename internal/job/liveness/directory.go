package liveness

import (
	"crypto/rand"
	"math/bits"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

const (
	maxAddresses = 16
	maxNeighbors = 8
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Host is a machine, or a container on one, as the network sees it.
type Host struct {
	Name, Namespace string
	Addresses       []netip.Addr
}

// Endpoint is where a rank listens. Port is 0 if it cannot.
type Endpoint struct {
	Host
	Port uint16
}

// Directory is all that a rank needs to reach the others. Its token is a secret.
type Directory struct {
	Token  string
	Hosts  []Host
	HostOf []int
	Ports  []uint16
}

// Namespace identifies this process's network namespace. Processes that share it share a loopback interface.
func Namespace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/net")
	if bootErr != nil || err != nil {
		name, _ := os.Hostname() // without one, all ranks stay on loopback
		return name
	}
	return strings.TrimSpace(string(boot)) + namespace
}

// ownAddresses returns those that another host might reach, IPv4 first.
func ownAddresses() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs() // with none, the channel is not used
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			own = append(own, prefix.Addr())
		}
	}
	slices.SortStableFunc(own, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return own[:min(len(own), maxAddresses)]
}

// NewDirectory lists every rank's endpoint under a new token. It leaves out an address that several
// namespaces have, such as Docker's bridge: dialing that would reach the caller's own host.
func NewDirectory(endpoints []Endpoint) Directory {
	d := Directory{Token: rand.Text()}
	numbers := map[[2]string]int{}
	owner, shared := map[netip.Addr]string{}, map[netip.Addr]bool{}
	for _, e := range endpoints {
		key := [2]string{e.Name, e.Namespace}
		if _, known := numbers[key]; !known {
			numbers[key] = len(d.Hosts)
			d.Hosts = append(d.Hosts, e.Host)
			for _, address := range e.Addresses {
				if namespace, taken := owner[address]; taken && namespace != e.Namespace {
					shared[address] = true
				}
				owner[address] = e.Namespace
			}
		}
		d.HostOf = append(d.HostOf, numbers[key])
		d.Ports = append(d.Ports, e.Port)
	}
	for i, h := range d.Hosts {
		d.Hosts[i].Addresses = slices.DeleteFunc(slices.Clone(h.Addresses), func(a netip.Addr) bool { return shared[a] })
	}
	return d
}

func (d Directory) host(rank int) Host { return d.Hosts[d.HostOf[rank]] }

// routes returns the addresses at which one rank may reach another.
func (d Directory) routes(from, to int) (routes []netip.AddrPort) {
	addresses := d.host(to).Addresses
	if d.host(from).Namespace == d.host(to).Namespace {
		addresses = []netip.Addr{loopback}
	}
	for _, address := range addresses {
		routes = append(routes, netip.AddrPortFrom(address, d.Ports[to]))
	}
	return routes
}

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
