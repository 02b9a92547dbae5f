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
	mostAddresses  = 16
	mostNeighbours = 8
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Machine is a host, or a container on one, as the network sees it.
type Machine struct {
	Name string
	// Stack is the same for all processes that share a loopback interface.
	Stack     string
	Addresses []netip.Addr
}

// Seat is where a rank listens. Port is 0 if it cannot.
type Seat struct {
	Machine
	Port uint16
}

// Book is all that a rank needs to reach the others. It must travel over MPI alone.
type Book struct {
	Token     string
	Machines  []Machine
	MachineOf []int
	Ports     []uint16
}

// Stack identifies this process's network stack: its namespace, under the running kernel.
func Stack() string {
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
	return own[:min(len(own), mostAddresses)]
}

// NewBook lists every rank's seat under a fresh token. It leaves out an address that several stacks
// claim, such as Docker's bridge: dialling that would reach the caller's own machine.
func NewBook(seats []Seat) Book {
	book := Book{Token: rand.Text()}
	numbers := map[[2]string]int{}
	owner, shared := map[netip.Addr]string{}, map[netip.Addr]bool{}
	for _, seat := range seats {
		key := [2]string{seat.Name, seat.Stack}
		if _, known := numbers[key]; !known {
			numbers[key] = len(book.Machines)
			book.Machines = append(book.Machines, seat.Machine)
			for _, address := range seat.Addresses {
				if stack, claimed := owner[address]; claimed && stack != seat.Stack {
					shared[address] = true
				}
				owner[address] = seat.Stack
			}
		}
		book.MachineOf, book.Ports = append(book.MachineOf, numbers[key]), append(book.Ports, seat.Port)
	}
	for i, m := range book.Machines {
		book.Machines[i].Addresses = slices.DeleteFunc(slices.Clone(m.Addresses), func(a netip.Addr) bool { return shared[a] })
	}
	return book
}

func (b Book) machine(rank int) Machine { return b.Machines[b.MachineOf[rank]] }

// routes returns where one rank may find another.
func (b Book) routes(from, to int) (routes []netip.AddrPort) {
	addresses := b.machine(to).Addresses
	if b.machine(from).Stack == b.machine(to).Stack {
		addresses = []netip.Addr{loopback}
	}
	for _, address := range addresses {
		routes = append(routes, netip.AddrPortFrom(address, b.Ports[to]))
	}
	return routes
}

// isDeputy picks ranks 0 and 1, and the first of machines 1, 2, 4 and so on: few, and unlikely to
// fail together.
func (b Book) isDeputy(rank int) bool {
	machine := b.MachineOf[rank]
	return rank <= 1 || bits.OnesCount(uint(machine)) == 1 && slices.Index(b.MachineOf, machine) == rank
}

// seniors returns the lower ranks to which a rank leaves the roll call: the deputies, and for when its
// machine is cut off, its nearest neighbours there.
func (b Book) seniors(rank int) (seniors []int) {
	neighbours := 0
	for lower := rank - 1; lower >= 0; lower-- {
		if b.MachineOf[lower] == b.MachineOf[rank] && neighbours < mostNeighbours {
			neighbours++
		} else if !b.isDeputy(lower) {
			continue
		}
		seniors = append(seniors, lower)
	}
	return seniors
}
