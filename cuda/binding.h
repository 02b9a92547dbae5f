// The part of the CUDA driver API that gocomm calls. C code elsewhere in the module includes this
// file so that a timed loop reaches the driver without passing through Go.
#ifndef GOCOMM_CUDA_BINDING_H
#define GOCOMM_CUDA_BINDING_H

#include <stddef.h>

typedef unsigned cuda_result;
typedef unsigned long long cuda_address;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphExec_st *cuda_graph_exec;

// CUDA_MEMCPY2D, under cuda.h's names: X(type, field)
#define CUDA_COPY_2D_FIELDS(X)                                                                      \
  X(size_t, srcXInBytes) X(size_t, srcY) X(unsigned, srcMemoryType) X(const void *, srcHost)        \
  X(cuda_address, srcDevice) X(struct CUarray_st *, srcArray) X(size_t, srcPitch)                   \
  X(size_t, dstXInBytes) X(size_t, dstY) X(unsigned, dstMemoryType) X(void *, dstHost)              \
  X(cuda_address, dstDevice) X(struct CUarray_st *, dstArray) X(size_t, dstPitch)                   \
  X(size_t, WidthInBytes) X(size_t, Height)
#define CUDA_FIELD(type, field) type field;
typedef struct {
  CUDA_COPY_2D_FIELDS(CUDA_FIELD)
} cuda_copy_2d_layout;

#ifndef GOCOMM_VENDOR_TYPES // the header check has cuda.h's
typedef cuda_copy_2d_layout cuda_copy_2d;
struct CUuuid_st {
  char bytes[16];
};
#endif

// X(our name, cuda.h's, value)
#define CUDA_CONSTANTS(X)                                                                           \
  X(CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                                \
  X(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                \
  X(CUDA_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY, 34)                                                 \
  X(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                      \
  X(CUDA_JIT_DISABLED, CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                                    \
  X(CUDA_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                      \
  X(CUDA_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                        \
  X(CUDA_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                        \
  X(CUDA_DEVICE_MEMORY, CU_MEMORYTYPE_DEVICE, 2)                                                    \
  X(CUDA_POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                  \
  X(CUDA_POINTER_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                   \
  X(CUDA_POINTER_RANGE_START, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                            \
  X(CUDA_POINTER_RANGE_SIZE, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                   \
  X(CUDA_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                            \
  X(CUDA_CAPTURE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)
#define CUDA_ENUMERATOR(name, vendor_name, value) name = value,
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) };

// X(name, symbol suffix, parameters, arguments). cuda.h renames many functions to a versioned
// symbol, and the bare symbol is then an older function with other parameters.
#define CUDA_FUNCTIONS(X)                                                                           \
  X(Init, , (unsigned flags), (flags))                                                              \
  X(DriverGetVersion, , (int *version), (version))                                                  \
  X(GetErrorName, , (cuda_result code, const char **text), (code, text))                            \
  X(GetErrorString, , (cuda_result code, const char **text), (code, text))                          \
  X(DeviceGetCount, , (int *count), (count))                                                        \
  X(DeviceGet, , (int *device, int ordinal), (device, ordinal))                                     \
  X(DeviceGetName, , (char *text, int size, int device), (text, size, device))                      \
  X(DeviceGetPCIBusId, , (char *text, int size, int device), (text, size, device))                  \
  X(DeviceGetUuid, _v2, (struct CUuuid_st *uuid, int device), (uuid, device))                       \
  X(DeviceGetAttribute, , (int *value, unsigned which, int device), (value, which, device))         \
  X(DevicePrimaryCtxRetain, , (cuda_context *context, int device), (context, device))               \
  X(DevicePrimaryCtxRelease, _v2, (int device), (device))                                           \
  X(CtxSetCurrent, , (cuda_context context), (context))                                             \
  X(MemGetInfo, _v2, (size_t *unused, size_t *total), (unused, total))                              \
  X(MemAlloc, _v2, (cuda_address *address, size_t bytes), (address, bytes))                         \
  X(MemFree, _v2, (cuda_address address), (address))                                                \
  X(PointerGetAttributes, , (unsigned n, unsigned *which, void **values, cuda_address address),     \
    (n, which, values, address))                                                                    \
  X(MemHostAlloc, , (void **host, size_t bytes, unsigned flags), (host, bytes, flags))              \
  X(MemFreeHost, , (void *host), (host))                                                            \
  X(MemsetD8Async, , (cuda_address to, unsigned char value, size_t bytes, cuda_stream s),           \
    (to, value, bytes, s))                                                                          \
  X(MemcpyHtoDAsync, _v2, (cuda_address to, const void *from, size_t bytes, cuda_stream s),         \
    (to, from, bytes, s))                                                                           \
  X(MemcpyDtoHAsync, _v2, (void *to, cuda_address from, size_t bytes, cuda_stream s),               \
    (to, from, bytes, s))                                                                           \
  X(MemcpyDtoDAsync, _v2, (cuda_address to, cuda_address from, size_t bytes, cuda_stream s),        \
    (to, from, bytes, s))                                                                           \
  X(Memcpy2DAsync, _v2, (const cuda_copy_2d *copy, cuda_stream s), (copy, s))                       \
  X(StreamCreate, , (cuda_stream *s, unsigned flags), (s, flags))                                   \
  X(StreamDestroy, _v2, (cuda_stream s), (s))                                                       \
  X(StreamQuery, , (cuda_stream s), (s))                                                            \
  X(StreamWaitEvent, , (cuda_stream s, cuda_event event, unsigned flags), (s, event, flags))        \
  X(StreamBeginCapture, _v2, (cuda_stream s, unsigned mode), (s, mode))                             \
  X(StreamEndCapture, , (cuda_stream s, cuda_graph *graph), (s, graph))                             \
  X(EventCreate, , (cuda_event *event, unsigned flags), (event, flags))                             \
  X(EventDestroy, _v2, (cuda_event event), (event))                                                 \
  X(EventRecord, , (cuda_event event, cuda_stream s), (event, s))                                   \
  X(EventQuery, , (cuda_event event), (event))                                                      \
  X(EventElapsedTime, , (float *ms, cuda_event from, cuda_event to), (ms, from, to))                \
  X(ModuleLoadData, , (cuda_module *module, const void *image), (module, image))                    \
  X(ModuleGetFunction, , (cuda_function *f, cuda_module m, const char *name), (f, m, name))         \
  X(ModuleUnload, , (cuda_module module), (module))                                                 \
  X(LaunchKernel, ,                                                                                 \
    (cuda_function f, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,          \
     unsigned block_y, unsigned block_z, unsigned shared, cuda_stream s, void **args, void **extra),\
    (f, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, s, args, extra))                 \
  X(GraphInstantiateWithFlags, , (cuda_graph_exec *exec, cuda_graph g, unsigned long long flags),   \
    (exec, g, flags))                                                                               \
  X(GraphLaunch, , (cuda_graph_exec exec, cuda_stream s), (exec, s))                                \
  X(GraphDestroy, , (cuda_graph graph), (graph))                                                    \
  X(GraphExecDestroy, , (cuda_graph_exec exec), (exec))

#define CUDA_POINTER(name, suffix, parameters, arguments) cuda_result(*name) parameters;
struct cuda_binding {
  CUDA_FUNCTIONS(CUDA_POINTER)
};
extern struct cuda_binding gocomm_cuda;

// cuda_Init and so on.
#define CUDA_WRAPPER(name, suffix, parameters, arguments)                                           \
  static inline cuda_result cuda_##name parameters { return gocomm_cuda.name arguments; }
CUDA_FUNCTIONS(CUDA_WRAPPER)

// Fills gocomm_cuda from a loaded library. Returns the name of a missing symbol, or NULL.
const char *gocomm_cuda_bind(void *library);

#endif
