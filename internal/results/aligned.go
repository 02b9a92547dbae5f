package results

import (
	"strings"
	"text/tabwriter"
)

// Aligned lays out an Answer's table, with its cells aligned to the right.
func Aligned(rows [][]string) string {
	var padded, text strings.Builder
	writer := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		_, _ = writer.Write([]byte(strings.Join(row, "\t") + "\t\n")) // a builder takes every write
	}
	_ = writer.Flush()
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}
