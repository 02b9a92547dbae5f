package results

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Fact is one thing about where or how a run was measured.
type Fact struct {
	Name string
	// Decisive means that runs which differ in it do not measure quite the same thing.
	Decisive bool
	// Of returns "" for a run that does not record it.
	Of func(doc Document) string
}

// Facts describe a run's environment, but for its host names and Settings.
var Facts = []Fact{
	{"backend", false, func(d Document) string { return d.Backend }},
	{"bootstrap", false, func(d Document) string { return d.Bootstrap }},
	{"ranks", true, func(d Document) string { return Stated(d.Ranks) }},
	{"hosts", true, func(d Document) string { return Stated(d.Nodes) }},
	{"GPU", true, gpuModels},
	{"gocomm", false, func(d Document) string { return d.Versions.Gocomm }},
	{"nccl-tests", false, func(d Document) string { return d.Versions.NCCLTests }},
	{"MPI", false, func(d Document) string { return d.Versions.MPI }},
	{"MPI library", false, func(d Document) string { return d.Versions.MPIPath }},
	{"NCCL", false, func(d Document) string { return d.Versions.NCCL }},
	{"NCCL library", false, func(d Document) string { return d.Versions.NCCLPath }},
	{"CUDA", false, func(d Document) string { return d.Versions.CUDA }},
	{"timer", true, func(d Document) string { return d.Method.Timer }},
	{"single calls", true, ofMethod(func(m Method) string { return onOff(m.OneByOne) })},
	{"iterations", false, ofMethod(func(m Method) string { return orElse(m.Iters, "automatic", plain) })},
	{"warm-up calls", false, ofMethod(func(m Method) string { return plain(m.Warmup) })},
	{"blocking", true, ofMethod(func(m Method) string { return onOff(m.Blocking) })},
	{"graph launches", true, ofMethod(func(m Method) string { return plain(m.GraphLaunches) })},
	{"data check", false, ofMethod(func(m Method) string { return onOff(m.Check) })},
	{"host tuning", true, func(d Document) string { return orElse(d.Method.HostTuning, "", onOff) }},
}

// ofMethod gives "" for a run whose method was not recorded. Such a method has no timer.
func ofMethod(value func(Method) string) func(Document) string {
	return func(d Document) string {
		if d.Method.Timer == "" {
			return ""
		}
		return value(d.Method)
	}
}

// Stated writes a count, or "" for 0, which means unknown.
func Stated(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// Distinct returns the different values that items have, in order. It leaves out "", which means unknown.
func Distinct[T any](items []T, value func(T) string) []string {
	values := map[string]bool{}
	for _, item := range items {
		values[value(item)] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

func gpuModels(d Document) string {
	return strings.Join(Distinct(d.Devices, func(device Device) string { return device.Name }), ", ")
}

// Settings returns NCCL's variables. One that differs between hosts has each of its values.
func (d Document) Settings() map[string]string {
	all := []map[string]string{d.NCCLSettings}
	settings := map[string]string{}
	maps.Copy(settings, d.NCCLSettings)
	for _, host := range d.Hosts {
		if host.NCCLSettings != nil {
			all = append(all, host.NCCLSettings)
			maps.Copy(settings, host.NCCLSettings)
		}
	}
	for name := range settings {
		values := map[string]bool{}
		for _, own := range all {
			value, set := own[name]
			if !set {
				value = "unset"
			}
			values[value] = true
		}
		settings[name] = strings.Join(slices.Sorted(maps.Keys(values)), " or ")
	}
	return settings
}
