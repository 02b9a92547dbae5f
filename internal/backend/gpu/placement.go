package gpu

import (
	"fmt"
	"os"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/job"
	"gocomm/internal/job/launcher"
	"gocomm/internal/words"
)

// placement is where a rank runs. NCCL takes ranks with different HostIDs to be on different hosts.
type placement struct{ Host, HostID, GPU, NCCL string }

func newPlacement(j *job.Job, info backend.Info) placement {
	return placement{Host: j.Hostname, HostID: os.Getenv("NCCL_HOSTID"), GPU: info.Device.UUID, NCCL: info.NCCLVersion}
}

func name(all []placement, ranks ...int) string {
	return job.Name(ranks, func(rank int) string { return all[rank].Host })
}

// mixedVersions describes ranks whose NCCL versions differ, which NCCL does not allow.
func mixedVersions(all []placement) string {
	other := slices.IndexFunc(all, func(p placement) bool { return p.NCCL != all[0].NCCL })
	if other < 0 {
		return ""
	}
	return fmt.Sprintf("%s has NCCL %s, but %s has %s: all ranks need the same version (GOCOMM_NCCL_LIB picks one)",
		name(all, 0), all[0].NCCL, name(all, other), all[other].NCCL)
}

// sharedGPU describes two ranks on one GPU, and the launch that would give each its own.
func sharedGPU(all []placement, launch launcher.Launch) string {
	taken := map[placement]int{}
	for rank, p := range all {
		if first, shared := taken[p]; shared {
			hosts, gpus := usableShape(all, p.Host)
			return fmt.Sprintf("%s would share one GPU (%s), and NCCL needs one each. That host shows its ranks %s, so launch with: %s",
				name(all, first, rank), p.GPU, words.Count(gpus, "GPU"), launch.Line(hosts, gpus))
		}
		taken[p] = rank
	}
	return ""
}

// usableShape returns the number of hosts in the job, and of the GPUs in use on one of them.
func usableShape(all []placement, host string) (hosts, gpus int) {
	hostNames, uuids := map[string]bool{}, map[string]bool{}
	for _, p := range all {
		hostNames[p.Host] = true
		if p.Host == host {
			uuids[p.GPU] = true
		}
	}
	return len(hostNames), len(uuids)
}

// gpuShortage is the ranks whose GPU an earlier rank has taken.
type gpuShortage struct {
	// ByRank says why each has no GPU.
	ByRank map[int]string
	// LaunchError is set if all of several hosts lack as many GPUs, which lost GPUs do not explain.
	LaunchError string
}

// findGPUShortage takes the zero placement for a rank that cannot use any GPU.
func findGPUShortage(hostOf []int, all []placement, launch launcher.Launch) gpuShortage {
	type gpuOnHost struct {
		host int
		placement
	}
	type census struct{ ranks, gpus int }
	hosts, taken := make([]census, slices.Max(hostOf)+1), map[gpuOnHost]bool{}
	var without []int
	for rank, p := range all {
		gpu := gpuOnHost{hostOf[rank], p}
		hosts[gpu.host].ranks++
		switch {
		case p.GPU == "":
		case taken[gpu]:
			without = append(without, rank)
		default:
			taken[gpu] = true
			hosts[gpu.host].gpus++
		}
	}
	alike := len(hosts) > 1 && len(slices.Compact(slices.Clone(hosts))) == 1 && !slices.Contains(all, placement{})
	if h := hosts[0]; without != nil && alike {
		return gpuShortage{LaunchError: fmt.Sprintf("each of the %d hosts has %s for %s, and NCCL needs one for each rank, so launch with: %s",
			len(hosts), words.Count(h.gpus, "usable GPU"), words.Count(h.ranks, "rank"), launch.Line(len(hosts), h.gpus))}
	}
	shortage := gpuShortage{ByRank: map[int]string{}}
	for _, rank := range without {
		h := hosts[hostOf[rank]]
		shortage.ByRank[rank] = fmt.Sprintf("it has no GPU of its own: its host has %s for %s, so either too many ranks were started or a GPU is lost",
			words.Count(h.gpus, "usable GPU"), words.Count(h.ranks, "rank"))
	}
	return shortage
}
