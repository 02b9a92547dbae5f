package html

// Bars is a table whose cells are stacked bars. Each column has its own scale, from 0.
type Bars struct {
	Title, Intro string
	Rows         []BarRow
	Columns      []BarColumn
}

// BarRow names a row.
type BarRow struct{ Label, Note, Alert string }

// BarColumn has, for each row, a value for each of its parts.
type BarColumn struct {
	Title  string
	Parts  []string
	Values [][]float64
	Format func(float64) string
	// Limit is drawn as a line, unless it is 0.
	Limit float64
}

// bar has its lengths in percent of the column's width.
type bar struct {
	Segments []segment
	Total    string
	Limit    float64
}

type segment struct {
	Style int
	Width float64
	Tip   string
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// Bar is for the template.
func (c BarColumn) Bar(row int) bar { //nolint:revive // only the template calls it
	longest := max(c.Limit, 1e-9)
	for _, values := range c.Values {
		longest = max(longest, sum(values))
	}
	b := bar{Total: c.Format(sum(c.Values[row])), Limit: 100 * c.Limit / longest}
	for i, value := range c.Values[row] {
		if value > 0 {
			b.Segments = append(b.Segments, segment{i, 100 * value / longest, c.Parts[i] + ": " + c.Format(value)})
		}
	}
	return b
}

// LimitText is for the template.
func (c BarColumn) LimitText() string { return c.Format(c.Limit) }
