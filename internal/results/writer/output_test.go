package writer

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gocomm/internal/fault"
	"gocomm/internal/results"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// recordRow records a document whose last of so many rows is new.
func recordRow(r *Recorder, rows int) error {
	all := slices.Repeat([]results.Row{{Routine: "allreduce"}}, rows)
	return r.Record(results.Document{Results: all}, all[rows-1:], 0)
}

func TestTargetsThatCannotBeSavedAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("dir.json", 0o755), syscall.Mkfifo("pipe.csv", 0o600), os.Symlink("loop.json", "loop.json"), os.WriteFile("file", nil, 0o600))
	for _, name := range []string{"", "run", "dir.json", "pipe.csv", "loop.json", "file/run.json", "none/run.json", "/proc/run.json"} {
		if _, err := NewRecorder(io.Discard, io.Discard, results.Table, []string{name}); fault.CodeOf(err) != fault.Usage {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestSavingKeepsLinksAndPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old.json", nil, 0o600), os.Symlink("old.json", "a.json"), os.Symlink("new.json", "b.json"))
	r, err := NewRecorder(io.Discard, io.Discard, results.Table, []string{"a.json", "b.json"})
	must(t, err)
	must(t, r.Record(results.Document{Kind: "benchmark"}, nil, 0), r.Close(nil))
	for _, name := range []string{"old.json", "new.json"} {
		if text, _ := os.ReadFile(name); !bytes.Contains(text, []byte(`"benchmark"`)) {
			t.Errorf("%s holds %q", name, text)
		}
	}
	if info, err := os.Stat("old.json"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info.Mode(), err)
	}
}

func TestAFailedSaveLosesNoRows(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("gone", 0o755))
	var stdout, stderr bytes.Buffer
	r, err := NewRecorder(&stdout, &stderr, results.JSON, []string{"gone/run.json", "run.csv"})
	must(t, err, os.Remove("gone"))
	must(t, r.Record(results.Document{}, nil, 0), recordRow(r, 1))
	if err := r.Close(nil); err == nil || !strings.Contains(err.Error(), `"gone/run.json"`) || strings.Count(stderr.String(), "warning") != 1 {
		t.Errorf("%v, after %q", err, stderr.String())
	}
	if saved, _ := os.ReadFile("run.csv"); !bytes.Contains(saved, []byte("allreduce")) || !strings.Contains(stdout.String(), "allreduce") {
		t.Errorf("the other file holds %q, and stdout %q", saved, stdout.String())
	}
}

// stalledReader takes the heading, and then nothing until it is released.
type stalledReader struct{ stalled, released chan struct{} }

func (s stalledReader) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte("allreduce")) {
		close(s.stalled)
		<-s.released
	}
	return len(text), nil
}

func TestABlockedStdoutDoesNotStopTheSaving(t *testing.T) {
	t.Chdir(t.TempDir())
	stdout := stalledReader{make(chan struct{}), make(chan struct{})}
	defer close(stdout.released)
	r, err := NewRecorder(stdout, io.Discard, results.CSV, []string{"run.json"})
	must(t, err, r.Record(results.Document{}, nil, 0))
	go func() { _ = recordRow(r, 1) }()
	<-stdout.stalled
	must(t, r.Close(errors.New("timeout")))
	if saved, _ := os.ReadFile("run.json"); !bytes.Contains(saved, []byte("allreduce")) {
		t.Errorf("saved %s", saved)
	}
}

func TestTheFirstRowsAreSavedAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	r, err := NewRecorder(io.Discard, io.Discard, results.Table, []string{"run.json"})
	must(t, err, r.Record(results.Document{}, nil, 0))
	for rows := 1; rows <= 10; rows++ {
		must(t, recordRow(r, rows))
		if saved, _ := os.ReadFile("run.json"); bytes.Count(saved, []byte("allreduce")) != rows {
			t.Fatalf("after %d rows: %s", rows, saved)
		}
	}
}
