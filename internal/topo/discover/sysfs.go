package discover

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// sysfs is a path under /sys, read one attribute at a time: procfs's readers give up on a whole
// class of devices when one of them is unreadable. What cannot be read is empty.
type sysfs string

func (s sysfs) at(path ...string) sysfs {
	return sysfs(filepath.Join(string(s), filepath.Join(path...)))
}

func (s sysfs) name() string { return filepath.Base(string(s)) }

func (s sysfs) text(attribute string) string {
	text, _ := os.ReadFile(string(s.at(attribute)))
	return strings.TrimSpace(string(text))
}

func (s sysfs) number(attribute string) (int, bool) {
	n, err := strconv.Atoi(s.text(attribute))
	return n, err == nil
}

// follow returns where a link really leads.
func (s sysfs) follow(link string) sysfs {
	if s == "" {
		return ""
	}
	target, _ := filepath.EvalSymlinks(string(s.at(link)))
	return sysfs(target)
}

// names returns what follows prefix in the directory's entries that have it.
func (s sysfs) names(prefix string) []string {
	entries, _ := os.ReadDir(string(s))
	var names []string
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), prefix); ok {
			names = append(names, rest)
		}
	}
	return names
}
