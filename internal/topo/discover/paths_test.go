package discover

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gocomm/internal/topo"
)

func TestEFAJoinsAGPUsPorts(t *testing.T) {
	s := newTree(t).eightGPUs()
	for i := range 32 {
		s.rdma(fmt.Sprint("efa_", i), s.pci(i/4, fmt.Sprintf("0000:%xc:00.%d", i/4, i%4), "vendor=0x1d0f"), "Unspecified", 100)
	}
	n := s.discover(h100())
	expect(t, "a GPU", n.OneNIC(cudaID(0)), topo.Capacity{GBps: 50, Link: topo.EFA})
	expect(t, "host memory", n.OneNIC("").GBps, 12.5)
}

func TestAGPUFarFromTheNICCrossesTheCPUUnlessItCanRelay(t *testing.T) {
	s := newTree(t).eightGPUs()
	s.rdma("mlx5_0", s.card(0, 0), "InfiniBand", 400)
	n := s.discover(h100())
	expect(t, "beside it", n.CrossesCPU(cudaID(0)), false)
	expect(t, "alone and far", n.CrossesCPU(cudaID(1)), true)
	expect(t, "all eight", n.CrossesCPU(allEight...), false)
	n.GPUs[1].C2C = true
	expect(t, "on Grace", n.CrossesCPU(cudaID(1)), false)
}

// flatMachine is a virtual machine that shows no PCIe switch, with a file that places NIC i beside GPU i.
func flatMachine(t *testing.T) (s tree, file string) {
	s, file = newTree(t), `<system version="1"><!-- from the cloud --><cpu numaid="0">`
	attach := func(busID string) string {
		device := "devices/pci" + busID[:7] + "/" + busID
		s.write(device, "numa_node=0")
		s.link("bus/pci/devices/"+busID, device)
		return device
	}
	for i := range 4 {
		nic := fmt.Sprintf("0000:%xc:00.0", i)
		attach(sysfsID(i))
		s.rdma(fmt.Sprint("mlx5_", i), attach(nic), "InfiniBand", 400)
		file += fmt.Sprintf(`<pci busid="ffff:ff:0%d.0"><pci busid=%q/><pci busid=%q/></pci>`, i, cudaID(i), nic)
	}
	return s, file + "</cpu></system>"
}

func TestAGPUIsHeldToItsOwnLink(t *testing.T) {
	s, _ := flatMachine(t)
	n := s.discover(h100())
	nics := alone(n, cudaID(0))
	expect(t, "four NICs", n.CapByPCIe(nics, cudaID(0)), topo.Capacity{GBps: 63.015, Link: topo.PCIe})
	expect(t, "four GPUs", n.CapByPCIe(nics, ids(0, 1, 2, 3)...).GBps, 200)
	n.GPUs[0].C2C = true
	expect(t, "on Grace", n.CapByPCIe(nics, cudaID(0)).GBps, 200)
}

func TestATopologyFilePlacesTheDevicesOfAFlatMachine(t *testing.T) {
	s, file := flatMachine(t)
	s.write("", "good.xml="+file, "bom.xml=\ufeff"+file, "cut.xml="+file[:200], `wrong.xml=<system><cpu><pci busid="0000:0a:00.0"/></cpu></system>`)
	s.write("", "ruled.xml=<!------ GPUs & NICs ------>"+strings.Replace(file, "<cpu ", `<cpu vendor="A&B" `, 1))
	with := func(s tree, path string) topo.Node { return s.discover(h100(), "NCCL_TOPO_FILE="+path) }
	for name, want := range map[string]float64{"good.xml": 50, "bom.xml": 50, "ruled.xml": 50, "cut.xml": 200, "absent.xml": 200, ".": 200} {
		n := with(s, filepath.Join(s.root, name))
		expect(t, name, alone(n, cudaID(1)).GBps, want)
		expect(t, name+" crosses the CPU", n.CrossesCPU(cudaID(1)), want == 200)
	}
	bareMetal := with(newTree(t).eightGPUs().rails(400), filepath.Join(s.root, "wrong.xml"))
	expect(t, "sysfs is believed", bareMetal.CrossesCPU(cudaID(0)), false)
}
