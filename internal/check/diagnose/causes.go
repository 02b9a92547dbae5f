package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// about sets the part that some findings point to.
func about(part results.Part, findings ...results.Finding) []results.Finding {
	for i := range findings {
		findings[i].Part = part
	}
	return findings
}

// kindByCode is for the findings of the hardware inspection, which files of earlier versions hold with no part.
var kindByCode = map[string]string{"missing-gpu": results.GPUPart, "degraded-nvlink": results.GPUPart, "degraded-nic": results.NICPart}

// slownessCodes are the errors that a wrong setting can imitate.
var slownessCodes = []string{"slow-host", "far-below-ideal", "below-baseline", "below-min-busbw", "below-min-efficiency", "nvlink-unused"}

// causeFinder groups a check's errors by the part that they point to.
type causeFinder struct {
	*diagnosis
	causes []*results.Cause
	byKey  map[string]*results.Cause
}

// findCauses returns the fewest parts that explain all errors. The findings must be in their final order.
func (d *diagnosis) findCauses() []results.Cause {
	c := causeFinder{diagnosis: d, byKey: map[string]*results.Cause{}}
	ofHost := map[int][]int{}
	var consequences []int
	for i, f := range d.Findings {
		suspects := slices.DeleteFunc(slices.Clone(f.Hosts), func(name string) bool { return d.suspects[d.index[name]] == nil })
		switch {
		case f.Severity != results.Error:
		case f.BlamesHosts() && len(suspects) > 0 && !f.OnAllOf(d.Hosts):
			for _, name := range suspects {
				ofHost[d.index[name]] = append(ofHost[d.index[name]], i)
			}
		case f.Part.Kind == results.JobPart, f.BlamesHosts() && !f.OnAllOf(d.Hosts), f.Part.Kind == "" && len(f.Hosts) == 0:
			consequences = append(consequences, i)
		default:
			c.addShared(i)
		}
	}
	for host := range d.Hosts {
		c.addHost(host, ofHost[host])
	}
	c.addConsequences(consequences)
	c.blameSettings()
	return c.list()
}

func (c *causeFinder) add(key string, part results.Part, hosts []string, findings ...int) {
	cause := c.byKey[key]
	if cause == nil {
		cause = &results.Cause{Part: results.Part{Kind: part.Kind, Name: part.Name}}
		c.byKey[key], c.causes = cause, append(c.causes, cause)
	}
	cause.LocalRanks = append(cause.LocalRanks, part.LocalRanks...)
	cause.Hosts, cause.Findings = append(cause.Hosts, hosts...), append(cause.Findings, findings...)
}

// addShared adds a finding about a part that several hosts share. One with no hosts affects them all.
func (c *causeFinder) addShared(i int) {
	f := c.Findings[i]
	if f.Category == results.Configuration {
		f.Part.Kind = cmp.Or(f.Part.Kind, results.SettingPart)
	} else if f.BlamesHosts() {
		f.Part.Kind = cmp.Or(f.Part.Kind, kindByCode[f.Code], results.HostPart)
	}
	f.Part.Kind = cmp.Or(f.Part.Kind, results.FabricPart)
	key := f.Part.Kind + " " + f.Part.Name
	if f.Code == "partition" { // it has no name but its hosts
		key += strings.Join(sortedSet(f.Hosts), " ")
	}
	if len(f.Hosts) == 0 && c.byKey["all of "+key] == nil {
		c.byKey["all of "+key], f.Hosts = new(results.Cause), c.names(indexes(len(c.Hosts))...)
	}
	c.add(key, f.Part, f.Hosts, i)
}

// addHost blames a GPU or a NIC if that explains a host's errors, and otherwise the host.
func (c *causeFinder) addHost(host int, findings []int) {
	partOf := func(i int) results.Part {
		part := c.Findings[i].Part
		part.Kind = cmp.Or(part.Kind, kindByCode[c.Findings[i].Code])
		return part
	}
	var devices, others []int
	var gpus []int
	wholeHost, inspected := false, false
	for _, i := range findings {
		switch part := partOf(i); part.Kind {
		case results.GPUPart, results.NICPart:
			devices, inspected = append(devices, i), inspected || part.LocalRanks == nil
			if part.Kind == results.GPUPart {
				gpus = append(gpus, part.LocalRanks...)
			}
		default:
			others, wholeHost = append(others, i), wholeHost || part.Kind == results.HostPart
		}
	}
	name := c.Hosts[host].Name
	// Hardware that was seen to be broken explains a slow host. A device that merely measured slow does not.
	if len(findings) > 0 && (devices == nil || wholeHost && !inspected) {
		c.add("host "+name, results.Part{Kind: results.HostPart, Name: name}, []string{name}, findings...)
		return
	}
	for _, i := range devices {
		part := partOf(i)
		beyondGPUs := slices.ContainsFunc(part.LocalRanks, func(local int) bool { return !slices.Contains(gpus, local) })
		if part.LocalRanks != nil && !beyondGPUs { // a faulty GPU slows its own network transfers too
			part.Kind = results.GPUPart
		}
		key := part.Kind + " of " + name
		c.add(key, part, []string{name}, append([]int{i}, others...)...)
		others = nil
		c.byKey[key].Name = cmp.Or(c.deviceNames(host, c.byKey[key].Part), c.byKey[key].Name)
	}
}

// deviceNames returns the PCI addresses of some GPUs, or the names of some NICs, as far as they are known.
func (d *diagnosis) deviceNames(host int, part results.Part) string {
	var names []string
	for _, local := range part.LocalRanks {
		rail := d.Hosts[host].Rail(local)
		names = append(names, map[string]string{results.GPUPart: rail.GPU, results.NICPart: rail.NIC}[part.Kind])
	}
	return words.Join(sortedSet(names))
}

// addConsequences adds the errors of the whole job, which any faulty part explains.
func (c *causeFinder) addConsequences(findings []int) {
	all := c.names(indexes(len(c.Hosts))...)
	switch {
	case findings == nil:
	case c.causes != nil:
		c.causes[0].Findings = append(c.causes[0].Findings, findings...)
	case len(all) == 1:
		c.add("", results.Part{Kind: results.HostPart, Name: all[0]}, all, findings...)
	default:
		c.add("", results.Part{Kind: results.FabricPart}, all, findings...)
	}
}

// blameSettings puts a setting in the place of slow hosts, if all that have it are slow, and in the
// place of a cluster that is slow throughout, if most hosts have it.
func (c *causeFinder) blameSettings() {
	variable := regexp.MustCompile(`\bNCCL_\w+`)
	for _, code := range []string{results.CostlySetting, results.OverridingSetting} {
		for i, f := range c.Findings {
			if f.Code != code {
				continue
			}
			explained := c.explainedBySetting(f.Hosts)
			if explained == nil {
				continue
			}
			setting := &results.Cause{Part: f.Part, Hosts: slices.Clone(f.Hosts), Findings: []int{i}}
			setting.Kind = results.SettingPart
			setting.Name = cmp.Or(setting.Name, words.Join(sortedSet(variable.FindAllString(f.Message, -1))))
			for _, cause := range c.causes { // under --strict, the setting has a cause of its own
				cause.Findings = slices.DeleteFunc(cause.Findings, func(other int) bool { return other == i })
			}
			for _, cause := range explained {
				setting.Findings, cause.Findings = append(setting.Findings, cause.Findings...), nil
			}
			c.causes = append(slices.DeleteFunc(c.causes, func(cause *results.Cause) bool { return len(cause.Findings) == 0 }), setting)
		}
	}
}

func (c *causeFinder) explainedBySetting(hosts []string) (causes []*results.Cause) {
	hosts = sortedSet(hosts)
	var slowHosts []*results.Cause
	for _, cause := range c.causes {
		onlySlow := !slices.ContainsFunc(cause.Findings, func(i int) bool { return !slices.Contains(slownessCodes, c.Findings[i].Code) })
		_, hasSetting := slices.BinarySearch(hosts, cause.Name)
		switch {
		case cause.Kind == results.HostPart && hasSetting && onlySlow:
			slowHosts = append(slowHosts, cause)
		case (cause.Kind == results.SettingPart && cause.Name == "" || cause.Kind == results.FabricPart && onlySlow) && 2*len(hosts) > len(c.Hosts):
			causes = append(causes, cause)
		}
	}
	if len(slowHosts) == len(hosts) {
		return append(causes, slowHosts...)
	}
	return causes
}

// list puts the causes in the order in which to deal with them: settings first, and then the widest.
func (c *causeFinder) list() []results.Cause {
	causes := []results.Cause{}
	for _, cause := range c.causes {
		cause.Hosts, cause.LocalRanks = append([]string{}, sortedSet(cause.Hosts)...), sortedSet(cause.LocalRanks)
		first := c.Findings[cause.Findings[0]]
		cause.Message, cause.NextStep = first.Message, first.NextStep
		rest := cause.Findings[1:]
		if first.Severity != results.Error { // a setting, with the error that it may explain
			cause.Message, rest = c.Findings[rest[0]].Message+". A setting may be the reason: "+first.Message, rest[1:]
		}
		if len(rest) > 0 {
			cause.Message += fmt.Sprintf(" (and %s)", words.Count(len(rest), "more error"))
		}
		cause.Findings = sortedSet(cause.Findings)
		causes = append(causes, *cause)
	}
	order := []string{results.SettingPart, results.FabricPart, results.RailPart, results.SwitchPart, results.HostPart, results.GPUPart, results.NICPart}
	slices.SortStableFunc(causes, func(a, b results.Cause) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), slices.Compare(a.Hosts, b.Hosts), cmp.Compare(a.Name, b.Name))
	})
	return causes
}
