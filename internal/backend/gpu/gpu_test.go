package gpu

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"gocomm/cuda"
	"gocomm/internal/job/launcher"
)

func TestAGPUWithoutADriverIsNotAnAbsentGPU(t *testing.T) {
	pci := func(vendor, class string) fstest.MapFS {
		const device = "sys/bus/pci/devices/0000:18:00.0/"
		return fstest.MapFS{device + "vendor": {Data: []byte(vendor + "\n")}, device + "class": {Data: []byte(class + "\n")}}
	}
	for name, c := range map[string]struct {
		machine fstest.MapFS
		absent  bool
	}{
		"nothing":            {fstest.MapFS{"dev/nvidiactl": {}}, true},
		"a server's display": {pci("0x1a03", "0x030000"), true},
		"an NVSwitch":        {pci("0x10de", "0x068000"), true},
		"an H100":            {pci("0x10de", "0x030200"), false},
		"a device node":      {fstest.MapFS{"dev/nvidia3": {}}, false},
	} {
		for _, cause := range []error{cuda.ErrNoDriver, cuda.ErrStubLibrary} {
			if err := diagnose(cause, c.machine); errors.Is(err, ErrAbsent) != c.absent || !errors.Is(err, cause) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestOnlyAShortageThatAllHostsShareIsTheLaunchsFault(t *testing.T) {
	for gpus, want := range map[string]struct {
		launchError bool
		ranks       []int
	}{ // a word for each host, with each rank's GPU, or - for a dead driver
		"ab cd": {}, "aba cdc": {true, nil}, "aba": {false, []int{2}}, "aba cde": {false, []int{2}},
		"aba ccc": {false, []int{2, 4, 5}}, "aa- cc-": {false, []int{1, 4}},
	} {
		var hostOf []int
		var all []placement
		for host, word := range strings.Fields(gpus) {
			for _, gpu := range word {
				p := placement{Host: word, GPU: string(gpu)}
				if gpu == '-' {
					p = placement{}
				}
				hostOf, all = append(hostOf, host), append(all, p)
			}
		}
		got := findGPUShortage(hostOf, all, launcher.Launch{Family: launcher.OpenMPI})
		if (got.LaunchError != "") != want.launchError || !slices.Equal(slices.Sorted(maps.Keys(got.ByRank)), want.ranks) {
			t.Errorf("%s: %+v", gpus, got)
		}
	}
}

func TestSharedGPUOnOneOfSeveralHosts(t *testing.T) {
	all := []placement{{Host: "h1", GPU: "a"}, {Host: "h1", GPU: "b"}, {Host: "h2", GPU: "c"}, {Host: "h2", GPU: "d"}}
	launch := launcher.Launch{Family: launcher.OpenMPI}
	if got := sharedGPU(all, launch); got != "" {
		t.Error(got)
	}
	got := sharedGPU(append(all, placement{Host: "h2", GPU: "d"}), launch)
	if !strings.HasPrefix(got, "ranks 3-4 on h2 would share") || !strings.Contains(got, "-np 4 --map-by ppr:2:node") {
		t.Error(got)
	}
}
