package analyze

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/words"
)

// These keep the page small enough for a browser, whatever the job's size.
const (
	maxPageRows    = 200
	maxGridRanks   = 64
	maxGridColumns = 128
	maxGraphNodes  = 60
)

// Page has the answer, a picture of the waiting, and the tables.
func (doc *Document) Page() html.Page {
	page := html.Page{Kind: doc.KindName(), Verdict: doc.Verdict, Summary: doc.Answer[0]}
	page.Details = append(slices.Clone(doc.Answer[1:]), "Next: "+doc.NextStep)
	for _, warning := range doc.Warnings {
		page.Details = append(page.Details, "Warning: "+warning)
	}
	if doc.Hang != nil && len(doc.Hang.Waiting) > 0 {
		page.Graph = doc.Hang.graph()
	}
	if doc.timeline != nil && doc.timeline.hasMatches() {
		page.Grid = doc.grid()
	}
	page.Tables = doc.tables(maxPageRows, maxPageRows)
	return page
}

// graph has a box for each unfinished call, and one for the ranks that it waits for which are at none.
func (h *Hang) graph() *html.Graph {
	g := &html.Graph{Title: "Who waits for whom", Caption: "A box is the ranks at one unfinished call. Its arrows lead to the ranks that it waits for, and the culprits are outlined."}
	isCulprit := func(rank int) bool { return slices.Contains(h.Culprits, rank) }
	shown := h.Waiting[:min(len(h.Waiting), maxGraphNodes)]
	nodeOf := map[int]int{}
	for i, w := range h.Waiting {
		for _, rank := range w.Ranks {
			nodeOf[rank] = min(i, len(shown))
		}
	}
	for _, w := range shown {
		g.Nodes = append(g.Nodes, html.Node{
			Column: w.distance, Heading: words.Printable(words.Ranks(w.Ranks), 26), Detail: w.Call.name() + ", group " + words.Printable(w.Call.Group, 6),
			Tip: capital(words.Ranks(w.Ranks)) + ": " + w.Call.String(), IsBad: isCulprit(w.Ranks[0]),
		})
	}
	idleNodes := map[string]int{}
	for i, w := range shown {
		var idle, arrows []int
		for _, rank := range w.WaitsFor {
			if node, isAtCall := nodeOf[rank]; !isAtCall {
				idle = append(idle, rank)
			} else if node < len(shown) {
				arrows = append(arrows, node)
			}
		}
		for _, ranks := range h.byCause(idle) {
			heading := words.Ranks(ranks)
			if _, drawn := idleNodes[heading]; !drawn {
				idleNodes[heading] = len(g.Nodes)
				g.Nodes = append(g.Nodes, h.idleNode(ranks))
			}
			arrows = append(arrows, idleNodes[heading])
		}
		g.Nodes[i].ArrowsTo = distinct(arrows)
	}
	if left := len(h.Waiting) - len(shown); left > 0 {
		g.Caption += fmt.Sprintf(" The %d calls furthest from the culprits are left out.", left)
	}
	return g
}

// byCause gives each culprit a box of its own, unless they are many, and the other ranks one together.
func (h *Hang) byCause(idle []int) (sets [][]int) {
	const maxSingles = 8
	others := without(slices.Clone(idle), h.Culprits)
	if culprits := without(idle, others); len(culprits) > maxSingles {
		sets = append(sets, culprits)
	} else {
		sets = slices.Collect(slices.Chunk(culprits, 1))
	}
	if len(others) > 0 {
		sets = append(sets, others)
	}
	return sets
}

func (h *Hang) idleNode(ranks []int) html.Node {
	n := html.Node{Heading: words.Printable(words.Ranks(ranks), 26), Detail: "no unfinished call is known", IsBad: slices.Contains(h.Culprits, ranks[0])}
	n.Tip = capital(words.Ranks(ranks))
	if at := slices.IndexFunc(h.Causes, func(c Cause) bool { return slices.Contains(c.Ranks, ranks[0]) }); at >= 0 {
		n.Tip = h.Causes[at].Message
	}
	return n
}

func (doc *Document) grid() *html.Grid {
	ranks := doc.gridRanks()
	maxCalls := 0
	for _, r := range ranks {
		maxCalls = max(maxCalls, len(r.parts))
	}
	perCell := (maxCalls + maxGridColumns - 1) / maxGridColumns
	g := &html.Grid{
		Title: "Waiting, by rank and call", Marked: "the rank came last", Caption: "A row is a rank's calls, in order. The stronger a cell's colour, the longer the rank waited there.",
		ColumnLabel: func(column int) string { return strconv.Itoa(column*perCell + 1) },
	}
	var longest time.Duration
	for _, r := range ranks {
		row := html.GridRow{Label: fmt.Sprintf("rank %d", r.Rank)}
		for parts := range slices.Chunk(r.parts, perCell) {
			cell, wait := cellOf(r, parts, len(row.Cells)*perCell+1)
			row.Cells, longest = append(row.Cells, cell), max(longest, wait)
		}
		g.Rows = append(g.Rows, row)
	}
	for _, row := range g.Rows {
		for i := range row.Cells {
			row.Cells[i].Share /= float64(max(longest, 1))
		}
	}
	g.Darkest = "waited " + results.Duration(microseconds(longest))
	if perCell > 1 {
		g.Caption += fmt.Sprintf(" A cell sums %d calls.", perCell)
	}
	if len(ranks) < len(doc.PerRank) {
		g.Caption += fmt.Sprintf(" Of the %d ranks, these are the stragglers and an even sample.", len(doc.PerRank))
	}
	return g
}

// cellOf leaves the wait in the cell's share, to be scaled.
func cellOf(r *rank, parts []*part, first int) (cell html.Cell, wait time.Duration) {
	var transfer time.Duration
	for _, p := range parts {
		wait, transfer = wait+p.wait, transfer+p.transfer()
		cell.Marked = cell.Marked || p.cameLast
	}
	what := fmt.Sprintf("calls %d to %d", first, first+len(parts)-1)
	if len(parts) == 1 {
		what = fmt.Sprintf("call %d: %s, %s", first, parts[0].row.Routine, parts[0].row.size())
	}
	times := fmt.Sprintf("waited %s, transfer %s", results.Duration(microseconds(wait)), results.Duration(microseconds(transfer)))
	if !slices.ContainsFunc(parts, func(p *part) bool { return p.coverage > oneRank }) {
		times = fmt.Sprintf("took %s, not matched with other ranks", results.Duration(microseconds(transfer)))
	}
	cell.Share, cell.Tip = float64(wait), fmt.Sprintf("rank %d, %s\n%s", r.Rank, what, times)
	return cell, wait
}

func (doc *Document) gridRanks() (ranks []*rank) {
	named := doc.Stragglers[:min(len(doc.Stragglers), maxGridRanks/2)]
	room := maxGridRanks - len(named)
	every := (len(doc.timeline.ranks) + room - 1) / room
	if len(doc.timeline.ranks) <= maxGridRanks {
		every = 1
	}
	for i, r := range doc.timeline.ranks {
		if i%every == 0 || slices.ContainsFunc(named, func(s Straggler) bool { return s.Rank == r.Rank }) {
			ranks = append(ranks, r)
		}
	}
	return ranks
}
