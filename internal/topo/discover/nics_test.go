package discover

import (
	"fmt"
	"strings"
	"testing"

	"gocomm/internal/topo"
)

func namesInUse(n topo.Node) string {
	var names []string
	for _, nic := range n.UsableNICs() {
		names = append(names, nic.Name)
	}
	return strings.Join(names, " ")
}

func bonded(s tree, mode string) (first, second string) {
	first, second = s.card(0, 0), s.card(0, 1)
	s.net("p0", first, 100_000)
	s.net("p1", second, 100_000)
	s.bond(mode, "p0", "p1")
	return first, second
}

func TestWhichNICsCount(t *testing.T) {
	const lacp = "802.3ad 4"
	virtual := topo.Capacity{Link: "Ethernet", Unknown: "a virtual NIC's speed is unknown"}
	unreadable := topo.Capacity{Link: "Ethernet", Unknown: "a NIC's speed could not be read"}
	over := func(link string, gbps float64) topo.Capacity { return topo.Capacity{GBps: gbps, Link: link} }
	for name, c := range map[string]struct {
		build func(s tree)
		names string
		want  topo.Capacity
	}{
		"nothing": {func(tree) {}, "", topo.Capacity{Unknown: "no usable NIC"}},
		"IPoIB is counted once": {func(s tree) {
			device := s.card(0, 0)
			s.rdma("mlx5_0", device, "InfiniBand", 400)
			s.net("ib0", device, 400_000, "type=32")
		}, "mlx5_0", over("InfiniBand", 50)},
		"RoCE and its virtual function are counted once": {func(s tree) {
			device, function := s.card(0, 0), s.card(0, 2)
			s.link(function+"/physfn", device)
			s.rdma("mlx5_0", device, "Ethernet", 200)
			s.rdma("mlx5_1", function, "Ethernet", 200)
			s.net("rail", device, 200_000)
		}, "mlx5_0", over("RoCE", 25)},
		"two ports of one device, at a fractional rate": {func(s tree) {
			s.rdma("mlx4_0", s.card(0, 0), "InfiniBand", 2.5)
			s.rdmaPort("mlx4_0", 2, "InfiniBand", 2.5)
		}, "mlx4_0:1 mlx4_0:2", over("InfiniBand", 0.625)},
		"down ports keep their rate": {func(s tree) {
			s.rdma("mlx5_0", s.card(0, 0), "InfiniBand", 400)
			s.rdmaDown("mlx5_0")
			s.net("up", s.card(1, 0), 10_000)
			s.net("unplugged", s.card(2, 0), 100_000, "operstate=down")
		}, "up", over("Ethernet", 1.25)},
		"a management port as fast as the fabric's": {func(s tree) {
			s.rdma("mlx5_0", s.card(8, 0), "Ethernet", 200)
			s.rdma("mlx5_1", s.card(0, 0), "InfiniBand", 200)
			s.rdma("mlx5_2", s.card(1, 0), "InfiniBand", 200)
			s.net("mgmt", s.card(9, 0), 1000)
		}, "mlx5_1 mlx5_2", over("InfiniBand", 50)},
		"management beside Ethernet": {func(s tree) {
			s.containers()
			s.net("fast", s.card(0, 0), 100_000)
			s.net("mgmt", s.card(8, 0), 1000)
			s.net("bmc", s.child(s.card(9, 0), "usb"), -1, "operstate=unknown")
		}, "fast", over("Ethernet", 12.5)},
		"slow ports do not push out a faster one": {func(s tree) {
			s.net("fast", s.card(0, 0), 25_000)
			for i := range 3 {
				s.net(fmt.Sprint("slow", i), s.card(1, i), 10_000)
			}
		}, "fast slow0 slow1 slow2", over("Ethernet", 6.875)},
		"management does not stand in for an unreadable NIC": {func(s tree) {
			s.net("fast", s.card(0, 0), 100_000)
			s.spoil("class/net/fast/speed")
			s.net("mgmt", s.card(8, 0), 1000)
		}, "fast mgmt", unreadable},
		"no speed, among containers": {func(s tree) {
			s.containers()
			s.net("ens5", s.card(0, 0), -1)
		}, "ens5", unreadable},
		"virtio claims a speed": {func(s tree) {
			s.containers()
			s.net("ens3", s.child(s.card(0, 0), "virtio"), 10_000)
		}, "ens3", virtual},
		"inside a container": {func(s tree) {
			s.net("lo", "", -1, "type=772", "operstate=unknown")
			s.net("eth0", "", 10_000)
		}, "eth0", virtual},
		"a bond with a VLAN on it": {func(s tree) {
			bonded(s, lacp)
			s.net("vlan7", "", 200_000)
			s.stack("vlan7", "bond0")
		}, "bond0", over("Ethernet", 25)},
		"a bond with a member down": {func(s tree) {
			bonded(s, lacp)
			s.write("class/net/p1", "operstate=down")
		}, "bond0", over("Ethernet", 12.5)},
		"a bond with a standby": {func(s tree) {
			bonded(s, "active-backup 1")
			s.write("class/net/p0", "bonding_slave/state=backup")
		}, "bond0", over("Ethernet", 12.5)},
		"a broadcast bond": {func(s tree) { bonded(s, "broadcast 3") }, "bond0", over("Ethernet", 12.5)},
		"an empty bond":    {func(s tree) { s.bond(lacp) }, "", topo.Capacity{Unknown: "no usable NIC"}},
		"a bond of virtual devices": {func(s tree) {
			s.net("ens3", s.child(s.card(0, 0), "virtio"), 10_000)
			s.bond(lacp, "ens3")
		}, "bond0", virtual},
		"RoCE on a bond, with a virtual function": {func(s tree) {
			first, _ := bonded(s, lacp)
			function := s.card(0, 2)
			s.link(function+"/physfn", first)
			s.rdma("mlx5_bond_0", first, "Ethernet", 100)
			s.rdma("mlx5_vf", function, "Ethernet", 100)
		}, "mlx5_bond_0", over("RoCE", 25)},
		"RoCE on each member of a bond": {func(s tree) {
			first, second := bonded(s, lacp)
			s.rdma("mlx5_0", first, "Ethernet", 100)
			s.rdma("mlx5_1", second, "Ethernet", 100)
		}, "mlx5_0 mlx5_1", over("RoCE", 25)},
		"RoCE on one card of a bond of two": {func(s tree) {
			first := s.card(0, 0)
			s.net("p0", first, 100_000)
			s.net("p1", s.card(1, 0), 100_000)
			s.bond(lacp, "p0", "p1")
			s.rdma("mlx5_0", first, "Ethernet", 100)
		}, "mlx5_0", over("RoCE", 12.5)},
	} {
		s := newTree(t)
		c.build(s)
		n := s.discover(nil)
		expect(t, name, namesInUse(n), c.names)
		expect(t, name, alone(n, ""), c.want)
	}
}

func TestEFA(t *testing.T) {
	s := newTree(t).eightGPUs()
	for i := range 32 {
		device := s.card(i/4, i%4)
		s.write(device, "vendor=0x1d0f")
		s.rdma(fmt.Sprintf("rdmap%ds0", i), device, "Unknown", 100)
	}
	s.net("ens5", s.card(8, 0), -1)
	n := s.discover(h100(), "NCCL_IB_DISABLE=1", "NCCL_IB_HCA=mlx5")
	expect(t, "the node", alone(n, allEight...), topo.Capacity{GBps: 400, Link: "EFA"})
	expect(t, "one GPU", alone(n, cudaID(6)).GBps, 50)
}

func TestNCCLSettingsChooseTheNICs(t *testing.T) {
	s := newTree(t)
	for i, name := range []string{"mlx5_0", "mlx5_1", "mlx5_10"} {
		device := s.card(i, 0)
		s.rdma(name, device, "InfiniBand", 400)
		s.net(fmt.Sprint("ib", i), device, 400_000, "type=32")
	}
	s.rdmaPort("mlx5_0", 2, "InfiniBand", 400)
	s.rdma("mlx5_2", s.card(8, 0), "Ethernet", 100)
	s.net("eno1", s.card(9, 0), 1000)
	s.net("vlan7", "", 1000)
	s.stack("vlan7", "eno1")
	s.containers()
	const fabric, sockets = "mlx5_0:1 mlx5_0:2 mlx5_1 mlx5_10", "NCCL_IB_DISABLE=1 NCCL_SOCKET_IFNAME="
	for settings, want := range map[string]string{
		"NCCL_IB_HCA=":                  fabric,
		"NCCL_IB_HCA=mlx5":              fabric,
		"NCCL_IB_HCA=mlx5_1":            "mlx5_1 mlx5_10",
		"NCCL_IB_HCA==mlx5_1":           "mlx5_1",
		"NCCL_IB_HCA=^mlx5_1":           "mlx5_0:1 mlx5_0:2",
		"NCCL_IB_HCA=^=mlx5_1,mlx5_0:1": "mlx5_0:2 mlx5_10",
		"NCCL_IB_HCA=mlx5_0:2,,mlx5_10": "mlx5_0:2 mlx5_10",
		"NCCL_IB_HCA==mlx5_1:1:0":       "mlx5_1",
		"NCCL_IB_HCA==mlx5_1,mlx5_2":    "mlx5_1 mlx5_2",
		"NCCL_IB_HCA=none":              "ib0 ib1 ib2",
		"NCCL_IB_DISABLE=0":             fabric,
		"NCCL_NET=socket":               "ib0 ib1 ib2",
		"NCCL_SOCKET_IFNAME=eno1":       fabric,
		sockets + "en":                  "eno1",
		sockets + "=en":                 "",
		sockets + "eno1:0":              "eno1",
		sockets + "vlan7":               "eno1",
		sockets + "^ib,docker":          "eno1",
		sockets + "^=ib1":               "ib0 ib2",
		sockets + "ib0,eno1":            "eno1 ib0",
		sockets + "docker0":             "veth1",
	} {
		expect(t, settings, namesInUse(s.discover(nil, strings.Fields(settings)...)), want)
	}
	// Sockets reach a small part of such a port's rate, so they are not held to what RDMA attains.
	expect(t, "sockets", topo.IsRDMA(alone(s.discover(nil, "NCCL_NET=socket"), "").Link), false)
}

func TestAnUnreadablePortCostsOnlyTheGroupsNearIt(t *testing.T) {
	for _, attribute := range []string{"rate", "state"} {
		s := newTree(t).eightGPUs().rails(400)
		s.spoil("class/infiniband/mlx5_3/ports/1/" + attribute)
		n := s.discover(h100())
		expect(t, attribute, alone(n, ids(2, 3)...), topo.Capacity{Link: "InfiniBand", Unknown: "a NIC's speed could not be read"})
		expect(t, attribute, alone(n, ids(0, 1)...).GBps, 100)
	}
}

func TestNonsenseIsNoSpeed(t *testing.T) {
	for _, text := range []string{"", "-1", "0", "NaN", "Inf", "4294967295", "fast"} {
		expect(t, text, parseGBps(text, 8000), nil)
	}
}
