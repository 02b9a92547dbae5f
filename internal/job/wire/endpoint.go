package wire

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// MaxAddresses is how many of a host's addresses are tried.
const MaxAddresses = 16

// Loopback is where the ranks of one network namespace meet.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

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

// Namespace identifies this process's network namespace. Processes that share it share a loopback interface.
var Namespace = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/net")
	if bootErr != nil || err != nil {
		name, _ := os.Hostname() // without one, all ranks stay on loopback
		return name
	}
	return strings.TrimSpace(string(boot)) + namespace
})

// OwnAddresses returns those that another host might reach, IPv4 first.
func OwnAddresses() (own []netip.Addr) {
	all, _ := net.InterfaceAddrs() // with none, the other hosts say that they cannot reach this one
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			own = append(own, prefix.Addr())
		}
	}
	slices.SortStableFunc(own, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return own[:min(len(own), MaxAddresses)]
}

// ListenOnAnyPort lets the kernel pick a port, on loopback alone if all ranks share a network namespace.
func ListenOnAnyPort(hostname string, oneNamespace bool) (net.Listener, Endpoint, error) {
	endpoint := Endpoint{Host: Host{Name: hostname, Namespace: Namespace()}}
	address := netip.AddrPortFrom(Loopback, 0).String()
	if !oneNamespace {
		address, endpoint.Addresses = ":0", OwnAddresses()
	}
	listener, err := Listen(address)
	if err != nil {
		return nil, endpoint, err
	}
	endpoint.Port = netip.MustParseAddrPort(listener.Addr().String()).Port()
	return listener, endpoint, nil
}

// RoutesFrom returns the addresses at which a host may reach the endpoint. It leaves out those that
// the host has too, such as that of Docker's bridge.
func (e Endpoint) RoutesFrom(caller Host) (routes []string) {
	if caller.Namespace == e.Namespace {
		return []string{netip.AddrPortFrom(Loopback, e.Port).String()}
	}
	for _, address := range e.Addresses {
		if !slices.Contains(caller.Addresses, address) {
			routes = append(routes, netip.AddrPortFrom(address, e.Port).String())
		}
	}
	return routes
}
