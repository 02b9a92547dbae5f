package html

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxRows is for the whole page, though every run may show minRows.
const maxRows, minRows = 5000, 10

// run is a document's environment and table.
type run struct {
	Title, Origin string
	Alerts, Notes []string
	Facts         [][2]string
	Table         [][]string
	Unlisted      int
	Open          bool
}

func newRun(doc results.Saved, documents int) run {
	r := run{Title: doc.Title(), Origin: doc.Origin(), Facts: facts(doc.Document), Notes: slices.Concat(doc.Footnotes(), doc.Warnings), Open: documents == 1}
	if doc.Error != "" {
		r.Alerts = append(r.Alerts, "failed: "+doc.Error)
	}
	if !doc.Complete && doc.Results != nil {
		r.Alerts = append(r.Alerts, "is incomplete: it did not reach its end")
	}
	if doc.HasWrongData() {
		r.Alerts = append(r.Alerts, "has rows with wrong data")
	}
	if doc.Source != nil && doc.Source.Unread > 0 {
		r.Alerts = append(r.Alerts, "has "+words.Count(doc.Source.Unread, "row")+" that could not be read in full")
	}
	for _, skipped := range doc.Skipped {
		r.Notes = append(r.Notes, skipped.String())
	}
	listed := doc.Results[:min(len(doc.Results), max(maxRows/documents, minRows))]
	r.Unlisted = len(doc.Results) - len(listed)
	if len(listed) > 0 {
		r.Table = [][]string{{"call", "size (B)", "time (µs)", "spread (%)", "algbw (GB/s)", "busbw (GB/s)", "ideal (GB/s)", "efficiency (%)", "wrong", "notes"}}
	}
	for _, row := range listed {
		r.Table = append(r.Table, cells(row))
	}
	return r
}

func facts(doc results.Document) (all [][2]string) {
	add := func(name, value string) {
		if value != "" {
			all = append(all, [2]string{name, value})
		}
	}
	if !doc.Started.IsZero() {
		add("started", doc.Started.Format(time.RFC3339))
	}
	for _, fact := range results.Facts {
		add(fact.Name, fact.Of(doc))
	}
	add("host names", strings.Join(doc.HostNames(), ", "))
	settings := doc.Settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		add(name, settings[name])
	}
	return all
}

func cells(row results.Row) []string {
	wrong := "n/a"
	if row.Wrong != nil {
		wrong = fmt.Sprint(*row.Wrong)
	}
	return []string{
		row.Call().String(), strconv.FormatInt(row.Bytes, 10), results.OrNA(&row.Time), results.OrNA(row.Spread), results.OrNA(row.AlgBW), results.OrNA(row.BusBW),
		results.OrNA(row.Ideal), results.OrNA(row.Efficiency), wrong, row.Marks(),
	}
}
