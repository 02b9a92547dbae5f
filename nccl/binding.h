// The part of NCCL that gocomm calls. C code elsewhere in the module includes this file so that a
// timed loop reaches NCCL without passing through Go.
#ifndef GOCOMM_NCCL_BINDING_H
#define GOCOMM_NCCL_BINDING_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned nccl_result, nccl_type, nccl_op;
typedef struct ncclComm *nccl_comm;
typedef struct CUstream_st *nccl_stream;
typedef struct ncclWindow_vidmem *nccl_window;
typedef struct {
  char bytes[128];
} nccl_id_layout;
// The start of ncclConfig_t, which is all of it in 2.14. The last field fills that release's padding.
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cgaClusterSize;
} nccl_config_layout;
// ncclConfig_t of 2.28. An older release reads as much of it as it knows.
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cgaClusterSize, minCTAs, maxCTAs;
  const char *netName;
  int splitShare, trafficClass;
  const char *commName;
  int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs, nChannelsPerNetPeer, nvlinkCentricSched;
} nccl_config_2_28;
#ifndef GOCOMM_VENDOR_TYPES // the header check substitutes nccl.h's
typedef nccl_id_layout nccl_id;
typedef struct nccl_config nccl_config;
#endif

// X(our name, nccl.h's, value)
#define NCCL_CONSTANTS(X)                                                                           \
  X(NCCL_INT8, ncclInt8, 0)                                                                         \
  X(NCCL_UINT8, ncclUint8, 1)                                                                       \
  X(NCCL_INT32, ncclInt32, 2)                                                                       \
  X(NCCL_UINT32, ncclUint32, 3)                                                                     \
  X(NCCL_INT64, ncclInt64, 4)                                                                       \
  X(NCCL_UINT64, ncclUint64, 5)                                                                     \
  X(NCCL_FLOAT16, ncclFloat16, 6)                                                                   \
  X(NCCL_FLOAT32, ncclFloat32, 7)                                                                   \
  X(NCCL_FLOAT64, ncclFloat64, 8)                                                                   \
  X(NCCL_BFLOAT16, ncclBfloat16, 9)                                                                 \
  X(NCCL_FLOAT8E4M3, ncclFloat8e4m3, 10)                                                            \
  X(NCCL_FLOAT8E5M2, ncclFloat8e5m2, 11)                                                            \
  X(NCCL_SUM, ncclSum, 0)                                                                           \
  X(NCCL_PROD, ncclProd, 1)                                                                         \
  X(NCCL_MAX, ncclMax, 2)                                                                           \
  X(NCCL_MIN, ncclMin, 3)                                                                           \
  X(NCCL_AVG, ncclAvg, 4)                                                                           \
  X(NCCL_HOST_SCALAR, ncclScalarHostImmediate, 1)                                                   \
  X(NCCL_SYMMETRIC_WINDOW, NCCL_WIN_COLL_SYMMETRIC, 1)                                              \
  X(NCCL_CUDA_ERROR, ncclUnhandledCudaError, 1)                                                     \
  X(NCCL_REMOTE_ERROR, ncclRemoteError, 6)                                                          \
  X(NCCL_IN_PROGRESS, ncclInProgress, 7)                                                            \
  X(NCCL_CONFIG_MAGIC, NCCL_API_MAGIC, (int)0xcafebeef)                                             \
  X(NCCL_CONFIG_UNSET, NCCL_CONFIG_UNDEF_INT, INT32_MIN)
#define NCCL_ENUMERATOR(name, vendor_name, value) name = value,
enum { NCCL_CONSTANTS(NCCL_ENUMERATOR) };

// X(name, parameters, arguments). All of these are in NCCL 2.7.
#define NCCL_FUNCTIONS(X)                                                                           \
  X(GetVersion, (int *code), (code))                                                                \
  X(GetUniqueId, (nccl_id *id), (id))                                                               \
  X(CommInitRank, (nccl_comm *c, int ranks, nccl_id id, int rank), (c, ranks, id, rank))            \
  X(CommDestroy, (nccl_comm c), (c))                                                                \
  X(CommAbort, (nccl_comm c), (c))                                                                  \
  X(CommGetAsyncError, (nccl_comm c, nccl_result *error), (c, error))                               \
  X(GroupStart, (void), ())                                                                         \
  X(GroupEnd, (void), ())                                                                           \
  X(AllReduce,                                                                                      \
    (const void *s, void *r, size_t n, nccl_type t, nccl_op op, nccl_comm c, nccl_stream q),        \
    (s, r, n, t, op, c, q))                                                                         \
  X(ReduceScatter,                                                                                  \
    (const void *s, void *r, size_t n, nccl_type t, nccl_op op, nccl_comm c, nccl_stream q),        \
    (s, r, n, t, op, c, q))                                                                         \
  X(Reduce,                                                                                         \
    (const void *s, void *r, size_t n, nccl_type t, nccl_op op, int root, nccl_comm c,              \
     nccl_stream q),                                                                                \
    (s, r, n, t, op, root, c, q))                                                                   \
  X(AllGather, (const void *s, void *r, size_t n, nccl_type t, nccl_comm c, nccl_stream q),         \
    (s, r, n, t, c, q))                                                                             \
  X(Broadcast,                                                                                      \
    (const void *s, void *r, size_t n, nccl_type t, int root, nccl_comm c, nccl_stream q),          \
    (s, r, n, t, root, c, q))                                                                       \
  X(Send, (const void *s, size_t n, nccl_type t, int peer, nccl_comm c, nccl_stream q),             \
    (s, n, t, peer, c, q))                                                                          \
  X(Recv, (void *r, size_t n, nccl_type t, int peer, nccl_comm c, nccl_stream q),                   \
    (r, n, t, peer, c, q))

// These are NULL in an older library: the first two came in 2.11, CommInitRankConfig in 2.14,
// CommSplit in 2.18, allocating and registering in 2.19, windows in 2.27, and the rest in 2.28.
#define NCCL_LATER_FUNCTIONS(X)                                                                     \
  X(RedOpCreatePreMulSum, (nccl_op *op, void *scalar, nccl_type t, unsigned where, nccl_comm c),    \
    (op, scalar, t, where, c))                                                                      \
  X(RedOpDestroy, (nccl_op op, nccl_comm c), (op, c))                                               \
  X(CommInitRankConfig, (nccl_comm *c, int ranks, nccl_id id, int rank, nccl_config *config),       \
    (c, ranks, id, rank, config))                                                                   \
  X(CommSplit, (nccl_comm c, int color, int key, nccl_comm *out, nccl_config *config),              \
    (c, color, key, out, config))                                                                   \
  X(MemAlloc, (void **address, size_t bytes), (address, bytes))                                     \
  X(MemFree, (void *address), (address))                                                            \
  X(CommRegister, (nccl_comm c, void *address, size_t bytes, void **handle),                        \
    (c, address, bytes, handle))                                                                    \
  X(CommDeregister, (nccl_comm c, void *handle), (c, handle))                                       \
  X(CommWindowRegister, (nccl_comm c, void *address, size_t bytes, nccl_window *w, int flags),      \
    (c, address, bytes, w, flags))                                                                  \
  X(CommWindowDeregister, (nccl_comm c, nccl_window w), (c, w))                                     \
  X(AlltoAll, (const void *s, void *r, size_t n, nccl_type t, nccl_comm c, nccl_stream q),          \
    (s, r, n, t, c, q))                                                                             \
  X(Gather, (const void *s, void *r, size_t n, nccl_type t, int root, nccl_comm c, nccl_stream q),  \
    (s, r, n, t, root, c, q))                                                                       \
  X(Scatter, (const void *s, void *r, size_t n, nccl_type t, int root, nccl_comm c, nccl_stream q), \
    (s, r, n, t, root, c, q))

#define NCCL_POINTER(name, parameters, arguments) nccl_result(*name) parameters;
struct nccl_binding {
  NCCL_FUNCTIONS(NCCL_POINTER)
  NCCL_LATER_FUNCTIONS(NCCL_POINTER)
  const char *(*GetErrorString)(nccl_result);
  const char *(*GetLastError)(nccl_comm); // from 2.13
};
extern struct nccl_binding gocomm_nccl;

// nccl_GetVersion and so on.
#define NCCL_WRAPPER(name, parameters, arguments)                                                   \
  static inline nccl_result nccl_##name parameters { return gocomm_nccl.name arguments; }
NCCL_FUNCTIONS(NCCL_WRAPPER)
NCCL_LATER_FUNCTIONS(NCCL_WRAPPER)

// Fills gocomm_nccl from a loaded library. Returns the name of a missing symbol, or NULL.
const char *gocomm_nccl_bind(void *library);
const char *gocomm_nccl_error_string(nccl_result code);
const char *gocomm_nccl_last_error(void);

#endif
