package discover

import (
	"strconv"
	"strings"
)

// filter is NCCL_IB_HCA or NCCL_SOCKET_IFNAME: an optional ^ to exclude, an optional = for whole
// names, then prefixes separated by commas, each with an optional :port.
type filter struct {
	variable       string
	exclude, exact bool
	entries        []filterEntry
}

type filterEntry struct {
	prefix string
	port   int
}

const anyPort = -1

func parseFilter(settings map[string]string, variable string) filter {
	f, text := filter{variable: variable}, settings[variable]
	text, f.exclude = strings.CutPrefix(text, "^")
	text, f.exact = strings.CutPrefix(text, "=")
	for item := range strings.SplitSeq(text, ",") {
		fields := strings.Split(item, ":")
		entry := filterEntry{fields[0], anyPort}
		if len(fields) > 1 && fields[1] != "" {
			entry.port, _ = strconv.Atoi(fields[1])
		}
		if entry.prefix != "" {
			f.entries = append(f.entries, entry)
		}
	}
	return f
}

func (f filter) apply(p *port) {
	if len(f.entries) == 0 {
		return
	}
	passes := false
	for _, name := range p.names {
		matches, inFull := f.match(name, p.number)
		passes = passes || matches != f.exclude
		p.named = p.named || inFull && !f.exclude
	}
	if !passes {
		p.leaveOut("excluded by " + f.variable)
	}
}

func (f filter) match(name string, port int) (matches, inFull bool) {
	for _, entry := range f.entries {
		if entry.port == anyPort || port == anyPort || entry.port == port {
			inFull = inFull || name == entry.prefix
			matches = matches || !f.exact && strings.HasPrefix(name, entry.prefix)
		}
	}
	return matches || inFull, inFull
}
