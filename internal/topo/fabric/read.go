package fabric

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/input"
	"gocomm/internal/input/sheet"
)

const (
	// maxBytes is enough for the ibnetdiscover output of a full InfiniBand subnet.
	maxBytes = 64 << 20
	// maxNames bounds the hosts of a file, and the names that its host lists expand to.
	maxNames = 1 << 20
	// maxLocalRanks is the same as in a check's file.
	maxLocalRanks = 1024
)

// Read reads SLURM's topology.conf or topology.yaml, the output of scontrol show topology or of
// ibnetdiscover, or a CSV. Its errors leave naming the file to the caller.
func Read(r io.Reader) (*Topology, error) {
	r, _, err := input.Log(r)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB, the limit for a topology", maxBytes>>20)
	}
	t := newTopology()
	if err := t.parse(input.Escape(text)); err != nil {
		return nil, err
	}
	if len(t.hosts)+len(t.byGUID) == 0 {
		return nil, errors.New("it puts no host under a switch, or in a block or domain")
	}
	return t, nil
}

func (t *Topology) parse(text []byte) error {
	// Every format shows what it is near its start.
	start := bytes.ReplaceAll(text[:min(len(text), 1<<20)], []byte("\r"), []byte("\n"))
	has := func(pattern string) bool { return regexp.MustCompile(`(?im)^[ \t]*` + pattern).Match(start) }
	switch {
	case has(`(Switch|Ca)\s+\d+\s+"[SH]-`):
		return t.readIBNetDiscover(text)
	case has(`(SwitchName|BlockName|RingName)\s*=`):
		return t.readConf(text)
	case has(`(-\s+)?"?(topology|cluster_default)"?\s*:`):
		return t.readYAML(text)
	case sheet.HasHeader(start, hostColumn):
		return t.readCSV(text)
	default:
		return errors.New("this is not a topology. Give SLURM's topology.conf or topology.yaml, the output of " +
			"scontrol show topology or ibnetdiscover, or a CSV with the columns host and switch")
	}
}

// lines numbers them from 1, and takes any line ending.
func lines(text []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		scanner := bufio.NewScanner(bytes.NewReader(text))
		scanner.Buffer(nil, len(text)+1)
		scanner.Split(input.ScanLines)
		for number := 1; scanner.Scan() && yield(number, strings.TrimSpace(scanner.Text())); {
			number++
		}
	}
}

// groupSwitches takes the switches above each host or leaf, and returns one name for them. All that
// share any of those switches get the same name, since traffic between them needs to go no higher.
func groupSwitches(above map[string][]string) map[string]string {
	below := map[string][]string{}
	for child, switches := range above {
		for _, s := range switches {
			below[s] = append(below[s], child)
		}
	}
	names, seen := map[string]string{}, map[string]bool{}
	for _, first := range slices.Sorted(maps.Keys(below)) {
		if seen[first] {
			continue
		}
		seen[first] = true
		group, children := []string{first}, map[string]bool{}
		for i := 0; i < len(group); i++ {
			for _, child := range below[group[i]] {
				if children[child] {
					continue
				}
				children[child] = true
				for _, s := range above[child] {
					if !seen[s] {
						seen[s], group = true, append(group, s)
					}
				}
			}
		}
		name := first
		if len(group) > 1 {
			name = fmt.Sprintf("%s and %d more", first, len(group)-1)
		}
		for child := range children {
			names[child] = name
		}
	}
	return names
}
