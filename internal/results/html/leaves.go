package html

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/topo/fabric"
)

// leaf is the hosts under one switch. With no switch known, it is an NVLink domain, or hosts that a cause sets apart.
type leaf struct {
	fabric.Leaf
	// hosts are indexes into the check's.
	hosts []int
}

// byLeaf groups a check's hosts, in the order of the switches' names. Where each rail has its own switches,
// it takes those of the first faulty rail, and the caption says which.
func byLeaf(c *results.Check) (leaves []leaf, caption string) {
	local, hostsOf, apart := faultyRail(c), map[fabric.Leaf][]int{}, groupsOfCauses(c)
	hasSwitches := slices.ContainsFunc(c.Hosts, func(h results.CheckHost) bool { return h.HasSwitch() })
	for i, h := range c.Hosts {
		place := h.Rail(local).Leaf
		if place != h.Leaf {
			caption = fmt.Sprintf("Each rail has its own switches. These are those of local rank %d.", local)
		}
		if !hasSwitches {
			place.Switch = cmp.Or(h.Domain, apart[h.Name])
		}
		hostsOf[place] = append(hostsOf[place], i)
	}
	keys := map[fabric.Leaf]string{}
	digits := regexp.MustCompile(`\d+`)
	for place := range hostsOf { // so that leaf2 comes before leaf10
		keys[place] = digits.ReplaceAllStringFunc(place.Spine+"\x00"+place.Switch, func(n string) string { return fmt.Sprintf("%020s", n) })
	}
	inOrder := func(a, b fabric.Leaf) int {
		return cmp.Or(strings.Compare(keys[a], keys[b]), strings.Compare(a.Spine, b.Spine), strings.Compare(a.Switch, b.Switch))
	}
	for _, place := range slices.SortedFunc(maps.Keys(hostsOf), inOrder) {
		leaves = append(leaves, leaf{place, hostsOf[place]})
	}
	return leaves, caption
}

// faultyRail returns the first local rank that a cause names, or 0.
func faultyRail(c *results.Check) int {
	for _, cause := range c.Causes {
		if len(cause.LocalRanks) > 0 {
			return cause.LocalRanks[0]
		}
	}
	return 0
}

// groupsOfCauses names the hosts that a fault of the fabric cuts off from the rest.
func groupsOfCauses(c *results.Check) map[string]string {
	groups, count := map[string]string{}, 0
	for _, cause := range c.Causes {
		if isPartition(c, cause) && len(cause.Hosts) < len(c.Hosts) {
			count++
			for _, host := range cause.Hosts {
				groups[host] = fmt.Sprint("group ", count)
			}
		}
	}
	return groups
}

func isPartition(c *results.Check, cause results.Cause) bool {
	return slices.ContainsFunc(cause.Findings, func(i int) bool { return i >= 0 && i < len(c.Findings) && c.Findings[i].Code == "partition" })
}
