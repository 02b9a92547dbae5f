package nccl

/*
#include "binding.h"

static nccl_result start_comm(nccl_comm *c, int ranks, nccl_id id, int rank) {
  if (!gocomm_nccl.CommInitRankConfig) return nccl_CommInitRank(c, ranks, id, rank);
  nccl_config_layout config = {sizeof config, NCCL_CONFIG_MAGIC, .version = 21400, .blocking = 0, NCCL_CONFIG_UNSET};
  return nccl_CommInitRankConfig(c, ranks, id, rank, (nccl_config *)&config);
}
*/
import "C"

import "unsafe"

// ErrRemote means that a peer closed a socket, or that an RDMA operation failed at either end.
const ErrRemote Error = C.NCCL_REMOTE_ERROR

// StartComm is NewComm for a communicator that does not block, and so can be aborted while it waits
// for its peers. It must be used on one OS thread throughout. It is in progress at first, and
// ncclCommGetAsyncError tells how joining went. Before NCCL 2.14, StartComm blocks as NewComm does.
func StartComm(id UniqueID, rank, size int) (*Comm, error) {
	library, err := Load()
	if err != nil {
		return nil, err
	}
	c := &Comm{version: library.Version}
	code := C.start_comm(&c.handle, C.int(size), *(*C.nccl_id)(unsafe.Pointer(&id)), C.int(rank))
	if code == 0 || code == C.NCCL_IN_PROGRESS {
		return c, nil
	}
	err = check("joining an NCCL communicator", code)
	_ = c.Abort() // the first error is the one worth reporting
	return nil, err
}
