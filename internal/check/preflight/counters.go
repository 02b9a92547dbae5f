package preflight

import (
	"fmt"
	"slices"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/words"
)

// minAllowed keeps a few errors in a short check from counting as a high rate.
const minAllowed = 10

// CounterChange is what one counter did during a check.
type CounterChange struct {
	topo.Counter
	Rise int
	// Excessive means that between some two readings it rose faster than on a healthy link.
	Excessive bool
}

// CounterLog follows one host's error counters.
type CounterLog struct {
	changes []CounterChange
	index   map[[2]string]int
	readAt  []time.Time
}

// Add takes a reading. It is compared with the one before, so a long check does not dilute a burst.
func (l *CounterLog) Add(counters []topo.Counter, now time.Time) {
	if l.index == nil {
		l.index = map[[2]string]int{}
	}
	for _, c := range counters {
		key := [2]string{c.Device, c.Name}
		i, known := l.index[key]
		if !known {
			l.index[key] = len(l.changes)
			l.changes, l.readAt = append(l.changes, CounterChange{Counter: c}), append(l.readAt, now)
			continue
		}
		allowed := c.AllowedPerSecond * now.Sub(l.readAt[i]).Seconds()
		if c.AllowedPerSecond > 0 {
			allowed = max(allowed, minAllowed)
		}
		earlier := l.changes[i]
		rise := max(c.Count-earlier.Count, 0) // someone may have cleared it
		c.Full = c.Full || earlier.Full
		l.changes[i], l.readAt[i] = CounterChange{c, earlier.Rise + rise, earlier.Excessive || float64(rise) > allowed}, now
	}
}

// Changes returns the counters that rose, or are too full to rise.
func (l *CounterLog) Changes() []CounterChange {
	return slices.DeleteFunc(slices.Clone(l.changes), func(c CounterChange) bool { return c.Rise == 0 && !c.Full })
}

// MergeChanges adds another rank's changes, except those of counters that are listed already.
func MergeChanges(changes, more []CounterChange) []CounterChange {
	for _, c := range more {
		if !slices.ContainsFunc(changes, func(known CounterChange) bool { return known.Device == c.Device && known.Name == c.Name }) {
			changes = append(changes, c)
		}
	}
	return changes
}

func (c CounterChange) String() string {
	text := c.Device + " " + c.Name
	if c.OnGPU {
		text = "GPU " + text
	}
	switch {
	case !c.Full:
		return fmt.Sprintf("%s +%d", text, c.Rise)
	case c.Rise > 0:
		return fmt.Sprintf("%s +%d (full)", text, c.Rise)
	default:
		return text + " (full)"
	}
}

// The findings about counters, from the worst. Each message is followed by the counters.
var (
	faultyLink = results.Finding{
		Code: "error-counters", Severity: results.Error, Category: results.Hardware,
		Message:  "error counters rose by more than a healthy link allows: ",
		NextStep: "exclude it, and look at those links' cables and connectors",
	}
	fullCounters = results.Finding{
		Code: results.FullCounters, Severity: results.Warning, Category: results.Hardware,
		Message:  "error counters are at their maximum, so they cannot show new errors: ",
		NextStep: "clear them with perfquery -R, and run the check again",
	}
	noisyLink = results.Finding{
		Code: "error-counters", Severity: results.Warning, Category: results.Hardware,
		Message:  "error counters rose a little, or show errors on a port that the job does not use: ",
		NextStep: "if it recurs, look at those links' cables and connectors",
	}
	lossyPath = results.Finding{
		Code: "error-counters", Severity: results.Warning, Category: results.Fabric,
		Message:  "counters show packets that were lost or damaged elsewhere in the network: ",
		NextStep: "fix the other findings first; then look at the switches' counters, and at congestion",
	}
)

// finding holds a host responsible only for its own links, and only for those that are meant for the job.
func (c CounterChange) finding(nominal topo.Node) *results.Finding {
	inUse := c.OnGPU || slices.ContainsFunc(nominal.UsableNICs(), func(nic topo.NIC) bool { return nic.Name == c.Device })
	switch {
	case c.Remote:
		return &lossyPath
	case inUse && c.Excessive:
		return &faultyLink
	case inUse && c.Full:
		return &fullCounters
	default:
		return &noisyLink
	}
}

// Counters reports the error counters of one host.
func Counters(host string, nominal topo.Node, changes []CounterChange) []results.Finding {
	var set results.FindingSet
	for _, template := range []*results.Finding{&faultyLink, &fullCounters, &noisyLink, &lossyPath} {
		for _, kind := range []string{results.GPUPart, results.NICPart} {
			var items, devices []string
			for _, c := range changes {
				if c.finding(nominal) == template && c.OnGPU == (kind == results.GPUPart) {
					items, devices = append(items, c.String()), append(devices, c.Device)
				}
			}
			if items == nil {
				continue
			}
			f := *template
			f.Message += words.List(items)
			if f.Category == results.Hardware {
				f.Part = results.Part{Kind: kind, Name: words.List(slices.Compact(devices))}
			}
			set.Add(host, f)
		}
	}
	return set.List()
}
