package hostmem

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Available returns the bytes that this host's ranks can still use between them without swapping or
// being killed, and what sets that limit. Where nothing can be read, there is no limit.
func Available() (bytes int64, limit string) { return available("/") }

func available(root string) (bytes int64, limit string) {
	bytes = math.MaxInt64
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return bytes, ""
	}
	if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
		bytes, limit = int64(*info.MemAvailableBytes), "on the host"
	}
	for _, group := range memoryCgroups(proc) {
		if room, limited := group.room(root); limited && room < bytes {
			bytes, limit = room, "under the cgroup's limit"
		}
	}
	return bytes, limit
}

type cgroupFiles struct{ limit, usage, statPrefix string }

var (
	cgroupV1 = cgroupFiles{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	cgroupV2 = cgroupFiles{"memory.max", "memory.current", ""}
)

type cgroup struct {
	dir string
	cgroupFiles
}

// memoryCgroups returns this process's memory cgroup and its visible ancestors: SLURM puts the limit
// on the job, two levels above the task.
func memoryCgroups(proc procfs.FS) []cgroup {
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	memberships, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	var groups []cgroup
	for _, member := range memberships {
		for _, mount := range mounts {
			files, ok := controlsMemory(member, mount)
			inside, err := filepath.Rel(mount.Root, member.Path)
			if !ok || err != nil || !filepath.IsLocal(inside) {
				continue
			}
			for ; inside != "."; inside = filepath.Dir(inside) {
				groups = append(groups, cgroup{filepath.Join(mount.MountPoint, inside), files})
			}
			groups = append(groups, cgroup{mount.MountPoint, files})
		}
	}
	return groups
}

func controlsMemory(member procfs.Cgroup, mount *procfs.MountInfo) (cgroupFiles, bool) {
	if mount.FSType == "cgroup2" {
		return cgroupV2, member.HierarchyID == 0
	}
	_, memory := mount.SuperOptions["memory"]
	return cgroupV1, mount.FSType == "cgroup" && memory && slices.Contains(member.Controllers, "memory")
}

// room counts the page cache as free, since the kernel drops it before it kills anything.
func (g cgroup) room(root string) (bytes int64, limited bool) {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(root, g.dir, name))
		return strings.TrimSpace(string(text))
	}
	limit, err := strconv.ParseInt(read(g.limit), 10, 64)
	if err != nil { // absent, or "max"
		return 0, false
	}
	used, _ := strconv.ParseInt(read(g.usage), 10, 64)
	for line := range strings.Lines(read("memory.stat")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if key == g.statPrefix+"inactive_file" || key == g.statPrefix+"active_file" {
			cached, _ := strconv.ParseInt(value, 10, 64)
			used -= cached
		}
	}
	return max(limit-max(used, 0), 0), true
}
