package discover

import (
	"encoding/binary"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gocomm/internal/topo"
)

// hiddenDomain starts the placeholder for a far end that this machine cannot see, as a virtual
// machine cannot see its switches.
const hiddenDomain = "ffffffff:"

// readNVLinks leaves g.NVLinks nil if any link's state is unreadable: a partial count would pass
// for slower hardware.
func (r gpuReader) readNVLinks(g *topo.GPU) {
	active := []topo.NVLinks{}
	var inactive, asleep int
	for link := range nvml.NVLINK_MAX_LINKS {
		state, status := r.linkState(link)
		switch {
		case status == nvml.ERROR_NOT_SUPPORTED || status == nvml.ERROR_INVALID_ARGUMENT: // no such link
		case status != nvml.SUCCESS:
			return
		case state == nvml.NVLINK_STATE_ACTIVE:
			active = topo.AddLink(active, r.linkPeer(link), r.linkGBps(link))
		case state == nvml.NVLINK_STATE_SLEEP:
			asleep++
		default:
			inactive++
		}
	}
	g.NVLinks, g.InactiveNVLinks, g.SleepingNVLinks = active, inactive, asleep
}

func (r gpuReader) linkState(link int) (int, nvml.Return) {
	if state, ok := r.field(nvml.FI_DEV_NVLINK_GET_STATE, link); ok {
		return state, nvml.SUCCESS
	}
	if !r.has("nvmlDeviceGetNvLinkState") {
		return 0, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	state, status := r.GetNvLinkState(link)
	return int(state), status
}

func (r gpuReader) linkPeer(link int) string {
	kind := nvml.NVLINK_DEVICE_TYPE_UNKNOWN
	if r.has("nvmlDeviceGetNvLinkRemoteDeviceType") {
		if reported, status := r.GetNvLinkRemoteDeviceType(link); status == nvml.SUCCESS {
			kind = reported
		}
	}
	switch kind {
	case nvml.NVLINK_DEVICE_TYPE_SWITCH:
		return topo.SwitchPeer
	case nvml.NVLINK_DEVICE_TYPE_IBMNPU:
		return topo.CPUPeer
	case nvml.NVLINK_DEVICE_TYPE_UNKNOWN:
		if toSwitches, _ := r.field(nvml.FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT, 0); toSwitches > 0 {
			return topo.SwitchPeer
		}
	}
	if r.has("nvmlDeviceGetNvLinkRemotePciInfo_v2") {
		if info, status := r.GetNvLinkRemotePciInfo(link); status == nvml.SUCCESS {
			id := busIDOf(info)
			if kind != nvml.NVLINK_DEVICE_TYPE_GPU && strings.HasPrefix(id, hiddenDomain) {
				return topo.SwitchPeer
			}
			return id
		}
	}
	return ""
}

// linkGBps never uses the link's version, which drivers and nvml.h number differently.
func (r gpuReader) linkGBps(link int) *float64 {
	reported, _ := r.field(nvml.FI_DEV_NVLINK_GET_SPEED, link)
	if reported == 0 {
		reported, _ = r.field(nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, 0)
	}
	if reported == 0 {
		return nil
	}
	gbps := float64(nominalMBps(reported)) / 1000
	return &gbps
}

// nominalMBps removes line coding, which puts a reported speed up to a sixteenth above a multiple
// of 25 GB/s. Other speeds, such as 20 or 14.062 GB/s, are nominal already.
func nominalMBps(reported int) int {
	const step = 25_000
	if nominal := reported / step * step; reported-nominal <= nominal/16+1 { // +1 for rounding
		return nominal
	}
	return reported
}

// field returns a field that holds a small whole number, or 0.
func (r gpuReader) field(id uint32, link int) (int, bool) {
	values := []nvml.FieldValue{{FieldId: id, ScopeId: uint32(link)}}
	if !r.has("nvmlDeviceGetFieldValues") || r.GetFieldValues(values) != nvml.SUCCESS || nvml.Return(values[0].NvmlReturn) != nvml.SUCCESS {
		return 0, false
	}
	return int(binary.NativeEndian.Uint32(values[0].Value[:])), true
}
