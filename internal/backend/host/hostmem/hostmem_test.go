package hostmem

import (
	"os"
	"testing"
	"testing/fstest"
	"unsafe"
)

func TestAvailableTakesTheTightestLimit(t *testing.T) {
	const (
		v2 = "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
		v1 = "31 20 0:27 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" +
			"32 20 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
	)
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
		limit string
	}{
		"no cgroup": {nil, 1_024_000, "on the host"},
		"a SLURM job's, above the task": {map[string]string{
			"proc/7/mountinfo": v2, "proc/7/cgroup": "0::/job/step/task\n",
			"sys/fs/cgroup/job/step/task/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":           "500000\n",
			"sys/fs/cgroup/job/memory.current":       "300000\n",
			"sys/fs/cgroup/job/memory.stat":          "anon 100000\ninactive_file 150000\nactive_file 50000\n",
		}, 400_000, "under the cgroup's limit"},
		"a container's, version 1": {map[string]string{
			"proc/7/mountinfo": v1, "proc/7/cgroup": "4:memory:/docker/abc\n2:cpu:/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 5\ntotal_inactive_file 1000\n",
		}, 7000, "under the cgroup's limit"},
		"a limit above the host's": {map[string]string{
			"proc/7/mountinfo": v2, "proc/7/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "9223372036854771712\n",
		}, 1_024_000, "on the host"},
	} {
		tree, root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemAvailable: 1000 kB\n")}}, t.TempDir()
		for path, text := range c.files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink("7", root+"/proc/self"); err != nil {
			t.Fatal(err)
		}
		if got, limit := available(root); got != c.want || limit != c.limit {
			t.Errorf("%s: %d %s, want %d %s", name, got, limit, c.want, c.limit)
		}
	}
}

func TestAHugePageMappingStartsOnOne(t *testing.T) {
	m, err := Map(100, true)
	if err != nil {
		t.Fatal(err)
	}
	if address := uintptr(unsafe.Pointer(&m.Bytes[0])); address%hugePage != 0 || len(m.Bytes) != 100 {
		t.Errorf("%d bytes at %#x", len(m.Bytes), address)
	}
	if err := m.Unmap(); err != nil {
		t.Error(err)
	}
}
