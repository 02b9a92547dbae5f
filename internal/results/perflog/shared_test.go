package perflog

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

const sharedData = "../../../../shared/data"

func TestRealLogsOnSharedData(t *testing.T) {
	sources, err := os.ReadFile(filepath.Join(sharedData, "SOURCES.tsv"))
	if err != nil {
		t.Skipf("the shared data is absent: %v", err)
	}
	logs := regexp.MustCompile(`(?m)^(nccl-tests/\S+)\t.*\t(.*)$`).FindAllStringSubmatch(string(sources), -1)
	if len(logs) == 0 {
		t.Fatal("there are no logs")
	}
	aboutTheText := regexp.MustCompile(`_|\(not named in file\)| fields=\d+`)
	for _, log := range logs {
		text, err := os.ReadFile(filepath.Join(sharedData, log[1]))
		if err != nil {
			t.Fatal(err)
		}
		runs := strings.Split(aboutTheText.ReplaceAllString(log[2], ""), " | ")
		for i, doc := range mustRead(t, string(text), len(runs)) {
			if got := describe(doc); got != runs[i] || doc.Source.Unread != 0 {
				t.Errorf("%s: %q\ngot  %s\nwant %s", log[1], doc.Warnings, got, runs[i])
			}
		}
	}
}

// describe writes a run as SOURCES.tsv does, without its underscores.
func describe(doc results.Document) string {
	rows := slices.DeleteFunc(doc.Results, func(r results.Row) bool { return r.Placement != results.OutOfPlace })
	text := fmt.Sprintf("collective=%s ranks=%d ranklines=%d rows=%d", strings.Join(doc.Method.Routines, ""), doc.Ranks, len(doc.Devices), len(rows))
	if !doc.Complete && doc.Error != "" {
		return text + " avg=none FAILEDRUN"
	}
	last := rows[len(rows)-1]
	return text + fmt.Sprintf(" lastsize=%d lastoopbusbw=%.2f avg=%g", last.Bytes, *last.BusBW, *doc.Source.AvgBusBW)
}
