package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"gocomm/internal/words"
)

type tableFormat struct{}

func (tableFormat) Head(doc *Document) []byte {
	all, leftOut := columns(doc)
	units := line(widthsOf(all), eachOf(all, func(c column) string { return c.unit }))
	units[0] = '#'
	var source []string
	if doc.Pattern != nil {
		source = []string{"replaying " + words.Printable(doc.Pattern.File, math.MaxInt)}
	}
	if leftOut != nil {
		source = append(source, "the CSV and JSON also have its columns "+words.List(leftOut))
	}
	return slices.Concat(comments(slices.Concat([]string{platform(doc)}, devices(doc), method(doc.Method), source)),
		line(widthsOf(all), headingsOf(all)), units)
}

// Comment returns a text as the lines of a table's comment.
func Comment(text string) string {
	return "# " + strings.ReplaceAll(words.Wrap(text, tableWidth-len("# ")), "\n", "\n# ") + "\n"
}

func comments(texts []string) (lines []byte) {
	for _, text := range texts {
		lines = append(lines, Comment(text)...)
	}
	return lines
}

func platform(doc *Document) string {
	v := doc.Versions
	if v.MPI == "" && doc.Bootstrap == "" {
		return doc.Origin()
	}
	memory := "host memory, " + v.MPI
	if v.NCCL != "" {
		memory = fmt.Sprintf("GPU memory, NCCL %s, CUDA %s, %s", v.NCCL, v.CUDA, cmp.Or(v.MPI, "bootstrap "+doc.Bootstrap))
	}
	return fmt.Sprintf("backend %s (%s), %s on %s", doc.Backend, memory, words.Count(doc.Ranks, "rank"), words.Count(doc.Nodes, "host"))
}

func devices(doc *Document) []string {
	var models, lines []string
	ranks := map[string][]int{}
	for _, d := range doc.Devices {
		if ranks[d.Name] == nil {
			models = append(models, d.Name)
		}
		ranks[d.Name] = append(ranks[d.Name], d.Rank)
	}
	for _, model := range models {
		lines = append(lines, fmt.Sprintf("GPU: %s on %s", model, words.Ranks(ranks[model])))
	}
	return lines
}

func method(m Method) []string {
	if m.Timer == "" { // it was not recorded
		return nil
	}
	parts := []string{"median batch"}
	if m.OneByOne {
		parts[0] = "median of single calls, each after a barrier"
	} else if m.Iters != nil {
		parts[0] = "mean of " + words.Count(int(*m.Iters), "call")
	}
	parts = append(parts, "averaged over ranks", map[string]string{HostTimer: "host clock", EventTimer: "CUDA events"}[m.Timer])
	if m.Blocking {
		parts = append(parts, "waiting after each call")
	}
	if m.GraphLaunches > 0 {
		parts = append(parts, "graph launched "+words.Count(int(m.GraphLaunches), "time"))
	}
	lines := []string{"time per call: " + strings.Join(parts, ", ")}
	if m.HostTuning != nil {
		lines = append(lines, map[bool]string{
			true:  "host tuning on: huge pages, and malloc keeps freed memory (compare --host-tuning off)",
			false: "host tuning off",
		}[*m.HostTuning])
	}
	if m.Shape != nil && !m.ShapeVaries {
		lines = append(lines, "each rank's input: "+m.Shape.String())
	}
	within := ""
	if g := m.Groups; g != nil && g.Members != nil {
		within = " of its group"
		lines = append(lines, fmt.Sprintf("one group: %s over %s", words.Ranks(g.Members), words.Count(g.Nodes, "host")))
	} else if g != nil {
		within = " of its group"
		lines = append(lines, fmt.Sprintf("%s at once, of %s over %s",
			words.Count(g.Count, "group"), words.Count(g.Size, "rank"), words.Count(g.Nodes, "host")))
	}
	if m.Root != nil && !m.RootVaries {
		lines = append(lines, fmt.Sprintf("root: rank %d%s", *m.Root, within))
	}
	return lines
}

func (tableFormat) Row(doc *Document, r Row) []byte { return tableRows(doc)(r) }

func tableRows(doc *Document) func(Row) []byte {
	all, _ := columns(doc)
	widths := widthsOf(all)
	return func(r Row) []byte {
		text, marks, below := line(widths, cellsOf(all, r)), r.Marks(), outliers(r.Groups)
		if marks != "" && utf8.RuneCount(text)+len(marks) <= tableWidth {
			text = fmt.Appendf(text[:len(text)-1], " %s\n", marks)
		} else if marks != "" {
			below = slices.Insert(below, 0, "  ^ "+marks)
		}
		return append(text, comments(below)...)
	}
}

// outliers describes the slowest few of the groups that stand out.
func outliers(groups []Group) (lines []string) {
	const maxListed = 4
	slowestFirst := slices.SortedStableFunc(slices.Values(groups), func(a, b Group) int { return cmp.Compare(b.Time, a.Time) })
	for i, g := range slowestFirst {
		if g.Outlier && i < maxListed {
			lines = append(lines, fmt.Sprintf("  outlier: %s on %s took %s, and the median group %s",
				words.Ranks(g.Ranks), words.List(g.Hosts), Duration(g.Time), Duration(slowestFirst[len(groups)/2].Time)))
		} else if g.Outlier {
			return append(lines, "  more outliers are in the JSON")
		}
	}
	return lines
}

func (tableFormat) Tail(doc *Document) ([]byte, error) {
	lines := doc.Footnotes()
	if doc.Incomplete() {
		lines = append(lines, IncompleteComment)
	}
	if doc.HasWrongData() && !slices.ContainsFunc(doc.Results, Row.IsWrong) {
		lines = append(lines, "wrong data: the run found some, though no row counts it")
	}
	return comments(lines), nil
}

// Footnotes explain the rows' ideals and notes, and end with the Summary.
func (doc *Document) Footnotes() (lines []string) {
	once := func(text string) {
		if !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	used := map[Note]bool{}
	for _, r := range doc.Results {
		if r.IdealUnknown != "" {
			once("ideal n/a: " + r.IdealUnknown)
		} else if r.IdealLimit != "" {
			once("ideal: limited by " + r.IdealLimit)
		}
		for _, note := range r.marks() {
			used[note] = true
		}
	}
	for _, m := range meanings {
		if used[m.Note] {
			lines = append(lines, string(m.Note)+": "+m.text)
		}
	}
	return append(lines, doc.Summary()...)
}
