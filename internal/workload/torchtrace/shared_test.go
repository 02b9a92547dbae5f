package torchtrace

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gocomm/internal/workload/c10d"
)

func TestEveryKernelOnSharedData(t *testing.T) {
	const data = "../../../../shared/data"
	listing, err := os.ReadFile(filepath.Join(data, "traces/KERNELS.tsv"))
	if err != nil {
		t.Skip("needs the shared folder")
	}
	unlisted := map[string][]Call{}
	for _, line := range strings.Split(strings.TrimSpace(string(listing)), "\n")[1:] {
		cells := strings.Split(line, "\t")
		name, routine, dtype, size, bytes, from := cells[0], cells[3], cells[4], cells[5], cells[6], cells[7]
		if _, read := unlisted[name]; !read {
			unlisted[name] = readGzip(t, filepath.Join(data, name)).Calls
		}
		start, _ := value(cells[1]).microseconds()
		duration, _ := value(cells[2]).microseconds()
		at := slices.IndexFunc(unlisted[name], func(c Call) bool { return c.Start == start && c.Duration == duration })
		if at < 0 {
			t.Fatalf("no call for %s", line)
		}
		c := unlisted[name][at]
		unlisted[name] = slices.Delete(unlisted[name], at, at+1)
		right := c.Routine == c10d.Routine(routine) && c.Type == c10d.TypeNamed(dtype)
		switch from {
		case "kernel args":
			right = right && strconv.FormatInt(c.Bytes, 10) == bytes && strconv.Itoa(c.GroupSize) == size
		case "annotation input":
			right = right && strconv.FormatInt(c.In, 10) == bytes
		default:
			right = c.Routine == ""
		}
		if !right {
			t.Errorf("got %+v for %s", *c.Args, line)
		}
	}
	for name, calls := range unlisted {
		if len(calls) > 0 {
			t.Errorf("%s has %d calls that are not listed", name, len(calls))
		}
	}
}

func readGzip(t *testing.T, path string) *Trace {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	trace, err := Read(text)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}
