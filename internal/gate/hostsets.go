package gate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

// hostSet is the launches that ran on the same hosts and GPUs, and so are samples of one thing.
type hostSet struct {
	hosts, key string
	name       string
	launches   []results.Document
}

// hostSets sorts launches by where they ran, in the order of the first of each.
func hostSets(docs []results.Document) (all []*hostSet) {
	byKey, onHosts := map[string]*hostSet{}, map[string]int{}
	for _, doc := range docs {
		hosts := slices.Sorted(maps.Keys(hostNames([]results.Document{doc})))
		if doc.Source != nil && doc.Source.Job != "" { // the log tells its jobs apart, but not their hosts
			hosts = []string{doc.Source.Job}
		}
		var gpus []string
		for _, d := range doc.Devices {
			gpus = append(gpus, d.PCIBusID)
		}
		slices.Sort(gpus)
		key := fmt.Sprint(hosts, gpus)
		if byKey[key] == nil {
			s := &hostSet{hosts: strings.Join(hosts, " "), key: key, name: words.List(hosts)}
			byKey[key], all = s, append(all, s)
			onHosts[s.hosts]++
		}
		byKey[key].launches = append(byKey[key].launches, launchesIn(doc)...)
	}
	for _, s := range all {
		if onHosts[s.hosts] > 1 {
			s.name = words.Join([]string{s.name, gpuNames(s.launches[0])})
		}
	}
	return all
}

func gpuNames(doc results.Document) string {
	var names []string
	for _, d := range doc.Devices {
		names = append(names, d.PCIBusID)
	}
	if names == nil {
		return ""
	}
	return "GPUs " + words.List(names)
}

// launchesIn drops the rows that move nothing. A CSV does not say where one launch ends, so there a row
// that comes again belongs to the next.
func launchesIn(doc results.Document) []results.Document {
	rows := doc.Results
	doc.Results = nil
	launches, seen := []results.Document{doc}, map[rowKey]int{}
	for _, row := range rows {
		if row.Bytes == 0 {
			continue
		}
		launch := 0
		if doc.Kind == "report" && doc.Source == nil {
			key := rowKey{row.Call(), row.Bytes}
			launch = seen[key]
			seen[key]++
		}
		if launch == len(launches) {
			launches = append(launches, doc)
		}
		launches[launch].Results = append(launches[launch].Results, row)
	}
	return launches
}

// groupHostSets has a host set for each of the groups that ran at once, since a row's time is their mean.
func groupHostSets(launches []results.Document) (all []*hostSet) {
	byKey := map[string]*hostSet{}
	for launch, doc := range launches {
		for _, row := range doc.Results {
			for _, g := range row.Groups {
				key := fmt.Sprint(g.Hosts, g.Ranks)
				if byKey[key] == nil {
					s := &hostSet{hosts: strings.Join(g.Hosts, " "), key: key, name: words.Ranks(g.Ranks) + " on " + words.List(g.Hosts)}
					s.launches = slices.Repeat([]results.Document{{Backend: doc.Backend}}, len(launches))
					byKey[key], all = s, append(all, s)
				}
				own := &byKey[key].launches[launch]
				row.Time, row.BusBW = g.Time, g.BusBW
				own.Results = append(own.Results, row)
			}
		}
	}
	return all
}

// references are the old host sets, arranged for finding the one that a new host set is held to.
type references struct {
	byKey   map[string]*hostSet
	byHosts map[string][]*hostSet
	// fastest has one host set for each different set of rows, and fastestFor leads from any host set to it.
	fastest    []*hostSet
	fastestFor map[*hostSet]*hostSet
}

func newReferences(all []*hostSet) references {
	r := references{byKey: map[string]*hostSet{}, byHosts: map[string][]*hostSet{}, fastestFor: map[*hostSet]*hostSet{}}
	place, times := map[string]int{}, map[*hostSet]float64{}
	rowsOf := map[*hostSet]string{}
	for _, s := range all {
		r.byKey[s.key], r.byHosts[s.hosts] = s, append(r.byHosts[s.hosts], s)
		if len(all) > 1 {
			rowsOf[s], times[s] = s.summary()
		}
		if i, known := place[rowsOf[s]]; !known {
			place[rowsOf[s]], r.fastest = len(r.fastest), append(r.fastest, s)
		} else if times[s] < times[r.fastest[i]] {
			r.fastest[i] = s
		}
	}
	for _, s := range all {
		r.fastestFor[s] = r.fastest[place[rowsOf[s]]]
	}
	return r
}

// summary returns a list of a host set's rows, and the sum of their times' logarithms.
func (s *hostSet) summary() (rows string, time float64) {
	var text strings.Builder
	for _, curve := range series.Of(s.launches...) {
		text.WriteString(untuned(curve.Call).String())
		for _, p := range curve.Points {
			fmt.Fprint(&text, " ", p.Bytes)
			time += math.Log(p.Time)
		}
	}
	return text.String(), time
}

// matched is a new host set and the old one that it is held to.
type matched struct {
	old, new  *hostSet
	curves    []curve
	unmatched []series.Series // of the old
}

func (m matched) rows() (n int) {
	for _, c := range m.curves {
		n += len(c.pairs)
	}
	return n
}

// match holds a host set to its own past. One that has none is held to the fastest old host set with its
// rows, so that a slow host does not lower the standard.
func (r references) match(s *hostSet) matched {
	best := matched{old: &hostSet{}, new: s}
	best.curves, _ = match(nil, s.launches)
	own := r.byHosts[s.hosts]
	if same := r.byKey[s.key]; same != nil {
		own = []*hostSet{same}
	} else if len(own) > 1 {
		own = nil
	}
	for _, candidates := range [][]*hostSet{own, r.fastest} {
		for _, old := range candidates {
			m := matched{old: old, new: s}
			m.curves, m.unmatched = match(old.launches, s.launches)
			if m.rows() > best.rows() {
				best = m
			}
		}
		if best.rows() > 0 {
			break
		}
	}
	return best
}

func (m matched) changes(tolerance float64, named bool) (changes []Change) {
	r := rule{noiseOf(m.curves, m.new.launches), tolerance, m.new.launches}
	for _, c := range m.curves {
		changes = append(changes, r.curve(c.pairs)...)
	}
	for i, c := range changes {
		if named || c.Run != "" {
			changes[i].Run = words.Join([]string{m.new.name, c.Run})
		}
	}
	return changes
}

// slowGroups returns the rows that do not pass in one of the groups that ran at once.
func (m matched) slowGroups(tolerance float64) (changes []Change) {
	old := newReferences(groupHostSets(m.old.launches))
	for _, group := range groupHostSets(m.new.launches) {
		changes = append(changes, slices.DeleteFunc(old.match(group).changes(tolerance, true), Change.passed)...)
	}
	return changes
}
