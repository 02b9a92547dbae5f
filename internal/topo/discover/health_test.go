package discover

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gocomm/internal/topo"
)

func sysfsOf(t *testing.T, attributes map[string]string) sysfs {
	root := t.TempDir()
	for name, text := range attributes {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return sysfs(root)
}

func TestALinkIsNarrowOnlyIfBothEndsCouldBeWider(t *testing.T) {
	for _, c := range []struct {
		lanes, device, slot string
		want                []topo.NarrowLink
	}{
		{"8", "16", "16", []topo.NarrowLink{{Device: "GPU gpu", Lanes: 8, SlotLanes: 16}}}, {"16", "16", "16", nil}, {"8", "16", "8", nil}, {"8", "8", "16", nil},
		{"0", "16", "16", nil}, {"16", "63", "32", nil},
	} {
		n := node{topo.Node{GPUs: []topo.GPU{{BusID: "gpu", Place: topo.Place{PCIPath: []string{"slot", "gpu"}}}, {BusID: "unplaced"}}}}
		n.findNarrowLinks(sysfsOf(t, map[string]string{"gpu/current_link_width": c.lanes, "gpu/max_link_width": c.device, "slot/max_link_width": c.slot}))
		if diff := cmp.Diff(c.want, n.NarrowLinks); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}

func TestTwoThreadsOfACoreAreOneCore(t *testing.T) {
	const cpus, threads = "devices/system/cpu/", "/topology/thread_siblings_list"
	sys := sysfsOf(t, map[string]string{cpus + "online": "0-3", cpus + "cpu0" + threads: "0,2", cpus + "cpu1" + threads: "1,3", cpus + "cpu2" + threads: "0,2"})
	if !oneCore(sys, []int{0}) || !oneCore(sys, []int{0, 2}) || oneCore(sys, []int{0, 1}) {
		t.Error("want one core for CPUs 0 and 0,2, and not for 0,1")
	}
}

func TestErrorCountersAreReadWithTheirLimits(t *testing.T) {
	const one, two = "class/infiniband/mlx5_0/ports/1/", "class/infiniband/mlx4_0/ports/"
	got := portCounters(sysfsOf(t, map[string]string{
		one + "counters/symbol_error": "255", one + "counters/port_rcv_data": "99", one + "counters/link_downed": "N/A (no PMA)",
		one + "hw_counters/local_ack_timeout_err": "0", two + "1/counters/link_downed": "255", two + "2/counters/local_link_integrity_errors": "15",
	}))
	expect(t, "counters", got, []topo.Counter{
		{Device: "mlx4_0:1", Name: "link_downed", Count: 255, Full: true},
		{Device: "mlx4_0:2", Name: "local_link_integrity_errors", Count: 15, Full: true},
		{Device: "mlx5_0", Name: "symbol_error", Count: 255, AllowedPerSecond: bitErrorsPerSecond},
		{Device: "mlx5_0", Name: "local_ack_timeout_err", Remote: true},
	})
}

func TestPartsAreIdentified(t *testing.T) {
	s, machine := newTree(t).eightGPUs(), h100()
	s.railed(1)
	s.write("class/infiniband/mlx5_0", "fw_ver=28.39.1002")
	n := s.discover(machine)
	g := n.GPUs[2]
	expect(t, "identity", []string{g.UUID, g.Serial, g.VBIOS, n.NICs[0].Firmware}, []string{mockGPU(machine, 2).UUID, "1650002", "", "28.39.1002"})
}
