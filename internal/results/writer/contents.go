package writer

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strconv"
)

// maxInspected is how much of a file is read to tell what it holds. A run that measured nothing
// takes less, even with a large job's hosts.
const maxInspected = 16 << 20

func matches(pattern string, text []byte) bool { return regexp.MustCompile(pattern).Match(text) }

// readStart returns enough of a file to tell how its run went. One that cannot be read is never taken
// for empty, and fails again when it is copied.
func readStart(r io.Reader) []byte {
	text, err := io.ReadAll(io.LimitReader(r, maxInspected))
	if err != nil {
		return []byte(err.Error())
	}
	return text
}

// endedEarly reports whether a file of any format says that its run did not reach its end.
func endedEarly(text []byte) bool {
	return matches(`(?m)"complete": ?false|^# incomplete|[ ,]incomplete[ ,]|^inconclusive: |^<p class="alert">.*</b> (failed|is incomplete)`, text)
}

// measuredNothing reports whether a file is empty, or was left by a run that ended before its first result.
func measuredNothing(text []byte) bool {
	hasBandwidth := func() bool { return matches(`\d GB/s`, text) }
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
		return true
	case text[0] == '{':
		return isEmptyJSON(text)
	case matches(`^<!DOCTYPE html>[\s\S]*<title>gocomm `, text):
		return !bytes.Contains(text, []byte("<td>")) && !hasBandwidth() && (endedEarly(text) || matches(`(?i)inconclusive`, text))
	case matches(`^inconclusive: `, text): // a check's table
		return !hasBandwidth()
	case matches(`(?m)^# incomplete`, text) && !matches(`(?m)^[^#\n]`, text): // any other table
		return true
	default:
		return isEmptyCSV(text)
	}
}

func isEmptyJSON(text []byte) bool {
	var doc struct {
		Complete            *bool
		Results, Pairs, Job []struct{}
		WithinHosts         []struct{} `json:"within_hosts"`
	}
	if err := json.Unmarshal(text, &doc); err != nil || doc.Complete == nil {
		return false
	}
	return !*doc.Complete && len(doc.Results)+len(doc.Pairs)+len(doc.Job)+len(doc.WithinHosts) == 0
}

func isEmptyCSV(text []byte) bool {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comment, reader.FieldsPerRecord = '#', -1
	records, err := reader.ReadAll()
	if err != nil || len(records) == 0 || !slices.Contains(records[0], "busbw_gb_s") {
		return false
	}
	for _, record := range records[1:] {
		for i, cell := range record[:min(len(record), len(records[0]))] {
			if _, err := strconv.ParseFloat(cell, 64); err == nil && (records[0][i] == "time_us" || records[0][i] == "busbw_gb_s") {
				return false
			}
		}
	}
	return true
}
