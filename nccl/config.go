package nccl

/*
#include "binding.h"

static nccl_result configured_comm(nccl_comm *c, int ranks, nccl_id id, int rank, int cta_policy, int nvlink_centric) {
  const int unset = NCCL_CONFIG_UNSET;
  nccl_config_2_28 config = {
      .size = sizeof config, .magic = NCCL_CONFIG_MAGIC, .version = 22800,
      .blocking = unset, .cgaClusterSize = unset, .minCTAs = unset, .maxCTAs = unset, .splitShare = unset,
      .trafficClass = unset, .collnetEnable = unset, .shrinkShare = unset, .nvlsCTAs = unset, .nChannelsPerNetPeer = unset,
      .CTAPolicy = cta_policy, .nvlinkCentricSched = nvlink_centric,
  };
  return nccl_CommInitRankConfig(c, ranks, id, rank, (nccl_config *)&config);
}
*/
import "C"

import "unsafe"

// Config is some fields of ncclConfig_t. A communicator that is split from another inherits them.
type Config struct {
	// CTAPolicy is nil for NCCL's own.
	CTAPolicy          *int
	NVLinkCentricSched bool
}

// HasCTAPolicy reports whether v knows a policy. 0 and 1 came in 2.27, and the others in 2.28.
func (v Version) HasCTAPolicy(policy int) bool { return !v.Before(28) || !v.Before(27) && policy <= 1 }

// NewComm is the package's NewComm, with those of the settings that the loaded release has.
func (config Config) NewComm(id UniqueID, rank, size int) (*Comm, error) {
	library, err := Load()
	if err != nil {
		return nil, err
	}
	const unset = C.int(C.NCCL_CONFIG_UNSET)
	policy, centric := unset, unset
	if config.CTAPolicy != nil && library.Version.HasCTAPolicy(*config.CTAPolicy) {
		policy = C.int(*config.CTAPolicy)
	}
	if config.NVLinkCentricSched && !library.Version.Before(28) {
		centric = 1
	}
	if policy == unset && centric == unset {
		return NewComm(id, rank, size)
	}
	c := &Comm{version: library.Version}
	code := C.configured_comm(&c.handle, C.int(size), *(*C.nccl_id)(unsafe.Pointer(&id)), C.int(rank), policy, centric)
	if err := check("ncclCommInitRankConfig", code); err != nil {
		return nil, err
	}
	return c, nil
}
