package analyze

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/words"
)

// The table is for a first look. JSON and CSV have everything.
const (
	maxTableCalls = 20
	maxTableRanks = 16
)

// WriteTable prints the answer, and then the evidence.
func (doc *Document) WriteTable(w io.Writer) error {
	text := words.Wrap(strings.Join(doc.Answer, "\n")+"\nNext: "+doc.NextStep+"\n", words.Width)
	for _, t := range doc.tables(maxTableCalls, maxTableRanks) {
		text += "\n" + t.Title + "\n" + results.Aligned(t.Rows)
		if t.Footnote != "" {
			text += words.Wrap(t.Footnote+"\n", words.Width)
		}
	}
	_, err := io.WriteString(w, text)
	return err
}

func (doc *Document) tables(maxCalls, maxRanks int) (all []html.Table) {
	if doc.Hang != nil && len(doc.Hang.Waiting) > 0 {
		all = append(all, doc.waitingTable(maxCalls))
	}
	if doc.timeline != nil {
		all = append(all, doc.callTable(maxCalls), doc.rankTable(maxRanks))
	}
	return all
}

func (doc *Document) waitingTable(most int) html.Table {
	t := html.Table{Title: "Each rank's oldest unfinished call", Rows: [][]string{{"ranks", "wait for", "call", "size", "group"}}}
	waiting := doc.Hang.Waiting
	for _, w := range waiting[:min(len(waiting), most)] {
		t.Rows = append(t.Rows, []string{
			bareRanks(w.Ranks), cmp.Or(bareRanks(w.WaitsFor), "nobody"), w.Call.name(), w.Call.size(),
			words.Printable(strings.TrimSpace(w.Call.Group+" "+orZero(w.Call.Description)), 32),
		})
	}
	t.Footnote = leftOut(len(waiting)-most, "more call")
	return t
}

func bareRanks(ranks []int) string {
	if len(ranks) == 0 {
		return ""
	}
	_, list, _ := strings.Cut(words.Ranks(ranks), " ")
	return list
}

func leftOut(count int, noun string) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("--format json has %s.", words.Count(count, noun))
}

func (doc *Document) callTable(most int) html.Table {
	headings := []string{"routine", "type", "size", "ranks", "calls", "time (us)", "wait (us)", "busbw (GB/s)"}
	if doc.hasModel {
		headings = append(headings, "idle (us)")
	}
	t := html.Table{Title: "Calls, the costliest first", Rows: [][]string{append(headings, "group")}}
	var notes []string
	for _, row := range doc.Calls[:min(len(doc.Calls), most)] {
		time := results.Rounded(row.Time) + " "
		if row.IncludesWait {
			time = results.Rounded(row.Time) + "*"
		}
		cells := []string{
			row.Routine, textOr(row.DType, "n/a"), row.size(), textOr(row.GroupSize, "n/a"), strconv.Itoa(row.Calls),
			time, results.OrNA(row.Wait), results.OrNA(row.BusBW),
		}
		if doc.hasModel {
			cells = append(cells, results.OrNA(row.Model))
		}
		t.Rows = append(t.Rows, append(cells, words.Printable(orZero(row.Group), 16)))
	}
	if slices.ContainsFunc(doc.Calls[:len(t.Rows)-1], func(row *Row) bool { return row.IncludesWait }) {
		notes = append(notes, "* Not seen on all its ranks, so the time may include waiting and the bandwidth is a lower bound.")
	}
	if at := slices.IndexFunc(doc.Calls, func(row *Row) bool { return row.Routine == unattributed }); at >= 0 {
		notes = append(notes, fmt.Sprintf("Unattributed: %s, of %s in all, that the trace ties to no call, as when they were launched before it began or by a CUDA graph.",
			words.Count(doc.Calls[at].Calls, "kernel"), results.Duration(doc.Calls[at].Total)))
	}
	if slices.ContainsFunc(doc.Calls, func(row *Row) bool { return row.Routine != unattributed && row.Bytes == nil && row.InBytes == nil }) {
		notes = append(notes, "For the missing sizes, profile with record_shapes=True.")
	}
	t.Footnote = strings.TrimSpace(strings.Join(append(notes, leftOut(len(doc.Calls)-most, "more row")), "\n"))
	return t
}

func (row *Row) size() string {
	switch {
	case row.Bytes != nil:
		return words.Bytes(*row.Bytes)
	case row.InBytes != nil:
		return words.Bytes(*row.InBytes) + " each"
	default:
		return "n/a"
	}
}

func textOr[T any](value *T, absent string) string {
	if value == nil {
		return absent
	}
	return fmt.Sprint(*value)
}

// rankTable keeps, of a large job, the stragglers and the ranks at either end of the waiting.
func (doc *Document) rankTable(most int) html.Table {
	cost := map[int]string{}
	for _, s := range doc.Stragglers {
		cost[s.Rank] = results.Rounded(s.Cost)
	}
	shown := slices.Clone(doc.PerRank)
	if len(shown) > most {
		slices.SortStableFunc(shown, func(a, b RankTimes) int { return cmp.Compare(a.Comm, b.Comm) })
		slices.SortStableFunc(shown, func(a, b RankTimes) int { return cmp.Compare(min(len(cost[b.Rank]), 1), min(len(cost[a.Rank]), 1)) })
		shown = slices.Delete(shown, most/2, len(shown)-most/2)
		slices.SortFunc(shown, func(a, b RankTimes) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	t := html.Table{Title: "Ranks", Rows: [][]string{{"rank", "calls", "comm (us)", "exposed (us)", "wait (us)", "cost to others (us)", "host"}}}
	for _, r := range shown {
		t.Rows = append(t.Rows, []string{
			strconv.Itoa(r.Rank), strconv.Itoa(r.Calls), results.Rounded(r.Comm), results.Rounded(r.Exposed), results.OrNA(r.Wait),
			cost[r.Rank], words.Printable(orZero(r.Host), 24),
		})
	}
	if len(shown) < len(doc.PerRank) {
		t.Footnote = "These are the stragglers and the ranks that communicated least and most. " + leftOut(len(doc.PerRank)-len(shown), "more rank")
	}
	return t
}

// WriteCSV has a line for each row of calls or, without traces, for each unfinished call.
func (doc *Document) WriteCSV(w io.Writer) error {
	if doc.timeline == nil {
		return results.WriteCSV(w, doc.waitingRecords())
	}
	records := [][]string{{
		"routine", "dtype", "bytes", "group_size", "calls", "time_us", "wait_us", "busbw_gb_s",
		"model_us", "total_us", "includes_wait", "in_bytes", "uneven", "backend", "group",
	}}
	for _, row := range doc.Calls {
		records = append(records, []string{
			row.Routine, orZero(row.DType), textOr(row.Bytes, ""), textOr(row.GroupSize, ""), strconv.Itoa(row.Calls),
			results.Cell(&row.Time), results.Cell(row.Wait), results.Cell(row.BusBW), results.Cell(row.Model), results.Cell(&row.Total),
			strconv.FormatBool(row.IncludesWait), textOr(row.InBytes, ""), strconv.FormatBool(row.Uneven), row.Backend, orZero(row.Group),
		})
	}
	return results.WriteCSV(w, records)
}

func (doc *Document) waitingRecords() [][]string {
	records := [][]string{{"state", "ranks", "waits_for", "routine", "dtype", "bytes", "group", "seq", "source"}}
	add := func(state string, ranks, waitsFor []int, c Call) {
		records = append(records, []string{
			state, words.Runs(ranks), words.Runs(waitsFor), c.Routine, orZero(c.DType), textOr(c.Bytes, ""), c.Group, textOr(c.Seq, ""), orZero(c.Source),
		})
	}
	if doc.Hang == nil {
		return records
	}
	for _, c := range doc.Hang.Causes {
		add(c.Kind, c.Ranks, nil, c.Call)
	}
	for _, w := range doc.Hang.Waiting {
		if len(w.WaitsFor) > 0 {
			add("waiting", w.Ranks, w.WaitsFor, w.Call)
		}
	}
	return records
}
