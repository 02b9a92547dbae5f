package html

import "fmt"

// Table has its headings as its first row.
type Table struct {
	Title    string
	Rows     [][]string
	Footnote string
}

// Grid is a picture of one value for each row and column.
type Grid struct {
	Title, Caption string
	// Darkest names the value of a cell whose Share is 1, and Marked says what a dot means.
	Darkest, Marked string
	Rows            []GridRow
	// ColumnLabel returns the label of a column.
	ColumnLabel func(column int) string
}

// GridRow is a row of a Grid.
type GridRow struct {
	Label string
	Cells []Cell
}

// Cell is drawn the darker the larger its Share, from 0 to 1.
type Cell struct {
	Share  float64
	Marked bool
	Tip    string
}

// Graph is boxes in columns, with arrows between them.
type Graph struct {
	Title, Caption string
	Nodes          []Node
}

// Node is a box of a Graph.
type Node struct {
	Column      int
	Heading     string
	Detail, Tip string
	IsBad       bool
	// ArrowsTo are indexes of Graph.Nodes.
	ArrowsTo []int
}

type box struct{ X, Y, Width, Height float64 }

func (b box) MiddleX() float64 { return rounded(b.X + b.Width/2) }
func (b box) MiddleY() float64 { return rounded(b.Y + b.Height/2) }

type gridLayout struct {
	Width, Height, Dot float64
	RowLabels          []label
	ColumnLabels       []label
	Cells              []placedCell
}

type label struct {
	X, Y float64
	Text string
}

type placedCell struct {
	box
	Cell
}

// Layout is for the template.
func (g *Grid) Layout() any {
	const width, margin, top, labelGap = 1140.0, 70.0, 20.0, 48.0
	columns := 1
	for _, row := range g.Rows {
		columns = max(columns, len(row.Cells))
	}
	cellWidth, cellHeight := min((width-margin-labelGap/2)/float64(columns), 64), max(14, min(28, 448/float64(len(g.Rows))))
	l := gridLayout{Width: width, Height: top + cellHeight*float64(len(g.Rows)), Dot: rounded(min(cellWidth/2.5, 4))}
	for column := 0; column < columns; column += int(labelGap/cellWidth) + 1 {
		l.ColumnLabels = append(l.ColumnLabels, label{rounded(margin + (float64(column)+0.5)*cellWidth), top - 6, g.ColumnLabel(column)})
	}
	for i, row := range g.Rows {
		y := top + float64(i)*cellHeight
		l.RowLabels = append(l.RowLabels, label{margin - 6, rounded(y + cellHeight/2), row.Label})
		for j, cell := range row.Cells {
			cell.Share = rounded(cell.Share)
			l.Cells = append(l.Cells, placedCell{box{rounded(margin + float64(j)*cellWidth), rounded(y), rounded(cellWidth), rounded(cellHeight)}, cell})
		}
	}
	return l
}

type graphLayout struct {
	Width, Height float64
	Nodes         []placedNode
	Arrows        []string
}

type placedNode struct {
	box
	Node
}

// Layout is for the template. An arrow that does not point to an earlier column loops round to the right.
func (g *Graph) Layout() any {
	const width, height, columnGap, rowGap = 210.0, 44.0, 70.0, 12.0
	var l graphLayout
	inColumn := map[int]float64{}
	for _, n := range g.Nodes {
		b := box{1 + float64(n.Column)*(width+columnGap), 1 + inColumn[n.Column]*(height+rowGap), width, height}
		inColumn[n.Column]++
		l.Nodes = append(l.Nodes, placedNode{b, n})
		l.Width, l.Height = max(l.Width, b.X+width+columnGap), max(l.Height, b.Y+height+1)
	}
	for _, from := range l.Nodes {
		for _, i := range from.ArrowsTo {
			to := l.Nodes[i]
			startX, bend := from.X, -columnGap/2
			if to.Column >= from.Column {
				startX, bend = from.X+width, columnGap/2
			}
			endX := to.X + width
			l.Arrows = append(l.Arrows, fmt.Sprintf("M%g %gC%g %g %g %g %g %g",
				startX, from.MiddleY(), startX+bend, from.MiddleY(), endX+columnGap/2, to.MiddleY(), endX, to.MiddleY()))
		}
	}
	return l
}
