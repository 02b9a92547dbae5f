package discover

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"

	"gocomm/internal/topo"
)

// captured returns what a tool printed on a real machine.
func captured(t *testing.T, name string) string {
	const folder = "../../../../shared/data/hardware/"
	if _, err := os.Stat(folder); err != nil {
		t.Skip("../shared is absent")
	}
	text, err := os.ReadFile(folder + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestRealLinkSpeedsOnSharedData(t *testing.T) {
	for name, want := range map[string]float64{
		"v100": 150, "a100_sxm": 300, "h200": 450, "h800": 200, "h100_pcie_bridge": 300, "b300": 900, "rtx_a6000_bridge": 56.25,
	} {
		firstGPU := strings.Split(captured(t, "nvlink_"+name), "\nGPU ")[0]
		var links []link
		for _, match := range regexp.MustCompile(`Link \d+: (\S+)`).FindAllStringSubmatch(firstGPU, -1) {
			if gbps, err := strconv.ParseFloat(match[1], 64); err == nil {
				links = append(links, toSwitch(1, int(math.Round(gbps*1000)))...)
			} else {
				links = append(links, inactive(1)...)
			}
		}
		expect(t, name, newTree(t).discover(wire(dgxh100.New(), 5, each(links))).Intra(allEight).GBps, want)
	}
}

func TestEveryPairOfTheCubeMeshOnSharedData(t *testing.T) {
	rows := strings.Split(captured(t, "topo_v100_cube_mesh"), "\n")[1:9]
	n := newTree(t).discover(cubeMesh())
	want := map[string]float64{"X": 0, "NV1": 25, "NV2": 50, "SYS": 15.75}
	for from, row := range rows {
		for to, cell := range strings.Fields(row)[1:9] {
			expect(t, fmt.Sprint(from, " to ", to), n.Intra(ids(from, to)).GBps, want[cell])
		}
	}
}

func TestRealPortsOnSharedData(t *testing.T) {
	port := regexp.MustCompile(`(?s)State: (\w+).*?Rate: (\d+).*?Link layer: (\w+)`)
	for name, want := range map[string]float64{"ibstat_a100_active": 200, "ibstat_h100_some_down": 400} {
		s := newTree(t)
		for i, match := range port.FindAllStringSubmatch(captured(t, name), -1) {
			device := fmt.Sprint("mlx5_", i)
			rate, _ := strconv.ParseFloat(match[2], 64)
			s.rdma(device, s.card(i, 0), match[3], rate)
			if match[1] == "Down" {
				s.rdmaDown(device)
			}
		}
		expect(t, name, alone(s.discover(nil), ""), topo.Capacity{GBps: want, Link: "InfiniBand"})
	}

	s := newTree(t)
	for i, line := range strings.Split(strings.TrimSpace(captured(t, "sysfs_infiniband_h100")), "\n") {
		if name, _, _ := strings.Cut(line, "/"); i%4 == 0 {
			s.class("infiniband", name, s.card(i/4, 0))
		}
		s.write("class/infiniband", strings.Replace(line, ":", "=", 1))
	}
	expect(t, "sysfs", alone(s.discover(nil), ""), topo.Capacity{GBps: 400, Link: "InfiniBand"})
}
