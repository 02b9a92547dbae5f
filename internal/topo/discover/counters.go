package discover

import (
	"fmt"
	"path"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gocomm/internal/topo"
)

// The rates at which errors are normal. They are the limits of NVIDIA's NVSentinel and DCGM.
const (
	bitErrorsPerSecond = 120.0 / 3600
	crcErrorsPerSecond = 100
)

// portErrors gives the bits of InfiniBand's narrow counters. The drivers' own, in hw_counters, do not fill.
var portErrors = []struct {
	file    string
	bits    int
	allowed float64
	remote  bool
}{
	{file: "counters/symbol_error", bits: 16, allowed: bitErrorsPerSecond},
	{file: "counters/port_rcv_errors", bits: 16, allowed: bitErrorsPerSecond},
	{file: "counters/link_downed", bits: 8},
	{file: "counters/link_error_recovery", bits: 8},
	{file: "counters/local_link_integrity_errors", bits: 4},
	{file: "counters/excessive_buffer_overrun_errors", bits: 4},
	{file: "counters/port_rcv_remote_physical_errors", bits: 16, remote: true},
	{file: "counters/port_xmit_discards", bits: 16, remote: true},
	{file: "hw_counters/local_ack_timeout_err", remote: true},
	{file: "hw_counters/req_transport_retries_exceeded", remote: true},
	// EFA has only these.
	{file: "hw_counters/unresponsive_remote_events", remote: true},
	{file: "hw_counters/impaired_remote_conn_events", remote: true},
}

var nvLinkErrors = []struct {
	name    string
	field   uint32
	allowed float64
}{
	{"CRC errors", nvml.FI_DEV_NVLINK_ERROR_DL_CRC, crcErrorsPerSecond},
	{"replays", nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, crcErrorsPerSecond}, // a replay is how a link corrects a CRC error
	{"recoveries", nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, 0},
	// NVLink 5 has these instead.
	{"receive errors", nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, bitErrorsPerSecond},
	{"recovery events", nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, 0},
}

// ErrorCounters returns the readable error counters of this host's RDMA ports and NVLinks.
func ErrorCounters(withGPUs bool) []topo.Counter {
	counters := portCounters("/sys")
	if withGPUs {
		return append(counters, nvLinkCounters(nvml.New(), "")...)
	}
	return counters
}

// GPUCounters returns those of one GPU's NVLinks.
func GPUCounters(busID string) []topo.Counter {
	id, _ := topo.ParseBusID(busID)
	return nvLinkCounters(nvml.New(), id)
}

func portCounters(sys sysfs) (counters []topo.Counter) {
	class := sys.at("class/infiniband")
	for _, device := range class.names("") {
		numbers := class.at(device, "ports").names("")
		for _, number := range numbers {
			for _, c := range portErrors {
				if count, ok := class.at(device, "ports", number).number(c.file); ok {
					counters = append(counters, topo.Counter{
						Device: portName(device, number, len(numbers)), Name: path.Base(c.file), Count: count,
						Full: c.bits > 0 && count == 1<<c.bits-1, AllowedPerSecond: c.allowed, Remote: c.remote,
					})
				}
			}
		}
	}
	return counters
}

// nvLinkCounters reads the GPU with the given bus id, or all if that is empty.
func nvLinkCounters(lib library, only string) (counters []topo.Counter) {
	if lib.Init() != nvml.SUCCESS {
		return nil
	}
	defer func() { _ = lib.Shutdown() }()
	count, _ := lib.DeviceGetCount()
	for i := range count {
		if handle, status := lib.DeviceGetHandleByIndex(i); status == nvml.SUCCESS {
			counters = append(counters, gpuReader{handle, lib.Extensions()}.counters(only)...)
		}
	}
	return counters
}

func (r gpuReader) counters(only string) (counters []topo.Counter) {
	info, status := r.GetPciInfo()
	busID := busIDOf(info)
	if status != nvml.SUCCESS || only != "" && busID != only {
		return nil
	}
	for link := range nvml.NVLINK_MAX_LINKS {
		for _, c := range nvLinkErrors {
			if count, ok := r.field(c.field, link); ok {
				counters = append(counters, topo.Counter{
					Device: busID, OnGPU: true, Name: fmt.Sprintf("NVLink %d %s", link, c.name), Count: count, AllowedPerSecond: c.allowed,
				})
			}
		}
	}
	return counters
}
