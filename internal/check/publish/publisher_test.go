package publish

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gocomm/internal/results"
	"gocomm/internal/results/reader"
	"gocomm/internal/results/writer"
)

func TestTheGaugesOfARunningCheckAreThoseOfItsFinishedIntervals(t *testing.T) {
	doc, err := reader.ReadCheck(strings.NewReader("host_a,host_b,busbw_gb_s\na,b,100"))
	if err != nil {
		t.Fatal(err)
	}
	doc.Complete = false
	name := filepath.Join(t.TempDir(), "check.prom")
	p, err := NewPublisher(io.Discard, writer.Destination{Format: results.JSON, Files: []string{name}})
	if err != nil {
		t.Fatal(err)
	}
	saves := func(err error, gauge string) {
		t.Helper()
		if text, _ := os.ReadFile(name); err != nil || !strings.Contains(string(text), "\ngocomm_check_"+gauge+"\n") {
			t.Errorf("want %s (%v) in:\n%s", gauge, err, text)
		}
	}
	saves(p.Begin(), "healthy 0")
	p.Hold(*doc)
	saves(p.Progress(doc.Diagnosed), "healthy 1")
	saves(nil, "running 1")
	saves(p.Close(errors.New("timeout")), "healthy 0")
	saves(nil, "running 0")
}
