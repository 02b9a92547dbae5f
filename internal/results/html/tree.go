package html

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// The tree grows from left to right, with a row for each leaf. These are in pixels.
const (
	treeWidth, switchWidth, columnWidth = 1140, 170, 210
	boxHeight, rowHeight, hostGap       = 20, 26, 3
	charWidth, unnamedHostWidth         = 8, 12
)

const (
	// maxLeaves is how many are drawn before those with no fault are summed up.
	maxLeaves = 40
	// maxNamedHosts is how many a leaf may have before only the faulty ones are labelled.
	maxNamedHosts = 12
	// maxLeafHosts is how many hosts with no fault are drawn under a leaf.
	maxLeafHosts   = 256
	maxLabelLength = 18
)

// tree draws the switches and hosts, and marks the causes.
type tree struct {
	File, Caption string
	Height        int
	Edges         []edge
	Boxes         []treeBox
}

type treeBox struct {
	X, Y, Width int
	Label, Tip  string
	Faulty      bool
	// Affected marks a host whose links to some others are bad.
	Affected bool
}

// edge goes right from X1, Y1, then down, and then right to X2, Y2.
type edge struct {
	X1, Y1, Turn, X2, Y2 int
	Faulty               bool
}

// treeBuilder has the title of the cause that marks each part.
type treeBuilder struct {
	tree
	check                 *results.Check
	hostFault, namedFault map[string]string
	affected              map[string]bool
	rootFault             string
}

// newTree returns false if nothing is known of the network's shape.
func newTree(c *results.Check, file string) (tree, bool) {
	leaves, caption := byLeaf(c)
	if !slices.ContainsFunc(leaves, func(l leaf) bool { return l.Switch != "" }) {
		return tree{}, false
	}
	b := treeBuilder{tree: tree{File: file, Caption: caption, Height: hostGap}, check: c}
	b.findFaults(leaves)
	root := b.addSwitch(1, "network", b.rootFault)
	summarize := len(leaves) > maxLeaves
	for len(leaves) > 0 {
		n := 1
		for n < len(leaves) && leaves[n].Spine == leaves[0].Spine {
			n++
		}
		parent := root
		if spine := leaves[0].Spine; spine != "" {
			parent = b.addChild(root, spine, b.namedFault[spine])
		}
		b.addLeaves(parent, leaves[:n], summarize)
		leaves = leaves[n:]
	}
	return b.tree, true
}

func (b *treeBuilder) findFaults(leaves []leaf) {
	c, drawn := b.check, map[string]bool{}
	for _, l := range leaves {
		drawn[l.Switch], drawn[l.Spine] = true, true
	}
	b.hostFault, b.namedFault, b.affected = map[string]string{}, map[string]string{}, map[string]bool{}
	groups := groupsOfCauses(c)
	for _, cause := range c.Causes {
		title, name := cause.Title(len(c.Hosts)), cause.Name
		if isPartition(c, cause) && len(cause.Hosts) > 0 {
			name = groups[cause.Hosts[0]]
		}
		switch {
		case slices.Contains([]string{results.HostPart, results.GPUPart, results.NICPart}, cause.Kind):
			for _, host := range cause.Hosts {
				b.hostFault[host] = title
			}
		case name != "" && drawn[name]:
			b.namedFault[name] = title
		case cause.Kind == results.SwitchPart: // one of another rail
			b.Caption += " Also faulty: " + title + "."
		case cause.Kind == results.FabricPart && len(cause.Hosts) < len(c.Hosts):
			for _, host := range cause.Hosts {
				b.affected[host] = true
			}
		case cause.Kind != results.SettingPart:
			b.rootFault = cmp.Or(b.rootFault, title)
		}
	}
}

func treeLabel(name, fault string) string {
	if name = words.Printable(name, maxLabelLength); fault != "" {
		return "✖ " + name
	}
	return name
}

func (b *treeBuilder) addSwitch(x int, name, fault string) treeBox {
	added := treeBox{X: x, Y: b.Height, Width: switchWidth, Label: treeLabel(name, fault), Tip: cmp.Or(fault, name), Faulty: fault != ""}
	b.Boxes = append(b.Boxes, added)
	return added
}

func (b *treeBuilder) addChild(parent treeBox, name, fault string) treeBox {
	child := b.addSwitch(parent.X+columnWidth, name, fault)
	b.connect(parent, child.X, child.Faulty)
	return child
}

// connect joins a box to what starts at x in the current row.
func (b *treeBuilder) connect(from treeBox, x int, faulty bool) {
	left := from.X + from.Width
	b.Edges = append(b.Edges, edge{left, from.Y + boxHeight/2, (left + x) / 2, x, b.Height + boxHeight/2, faulty})
}

func (b *treeBuilder) isMarked(host int) bool {
	name := b.check.Hosts[host].Name
	return b.hostFault[name] != "" || b.affected[name]
}

func (b *treeBuilder) addLeaves(parent treeBox, leaves []leaf, summarize bool) {
	leftOut := 0
	for _, l := range leaves {
		fault := b.namedFault[l.Switch]
		if summarize && fault == "" && !slices.ContainsFunc(l.hosts, b.isMarked) {
			leftOut++
			continue
		}
		b.addHosts(b.addChild(parent, cmp.Or(l.Switch, "other hosts"), fault), l.hosts)
	}
	if leftOut > 0 {
		b.addChild(parent, fmt.Sprint(leftOut, " with no fault"), "")
		b.Height += rowHeight
	}
}

// addHosts fills one row or more.
func (b *treeBuilder) addHosts(leaf treeBox, hosts []int) {
	left := leaf.X + columnWidth - boxHeight
	b.connect(leaf, left, false)
	x := left
	add := func(host treeBox) {
		host.Width = unnamedHostWidth
		if host.Label != "" {
			host.Width += charWidth * utf8.RuneCountInString(host.Label)
		}
		if x+host.Width > treeWidth {
			x, b.Height = left, b.Height+boxHeight+hostGap
		}
		host.X, host.Y = x, b.Height
		b.Boxes, x = append(b.Boxes, host), x+host.Width+hostGap
	}
	leftOut := 0
	for i, host := range hosts {
		name := b.check.Hosts[host].Name
		switch fault := b.hostFault[name]; {
		case b.isMarked(host) || len(hosts) <= maxNamedHosts:
			add(treeBox{Label: treeLabel(name, fault), Tip: cmp.Or(fault, name), Faulty: fault != "", Affected: b.affected[name]})
		case i < maxLeafHosts:
			add(treeBox{Tip: name})
		default:
			leftOut++
		}
	}
	if leftOut > 0 {
		add(treeBox{Label: words.Count(leftOut, "more host")})
	}
	b.Height += rowHeight
}
