// Compiles only if the CUDA and NCCL bindings agree with NVIDIA's own headers.
#include <cuda.h>
#include <nccl.h>

#define GOCOMM_VENDOR_TYPES
typedef CUDA_MEMCPY2D cuda_copy_2d;
typedef ncclUniqueId nccl_id;
typedef ncclConfig_t nccl_config;
#include "../../../cuda/binding.h"
#include "../../../nccl/binding.h"

#define SAME_TYPE(ours, theirs) _Static_assert(__builtin_types_compatible_p(__typeof__(ours), __typeof__(&theirs)), #theirs);
#define SAME_VALUE(name, vendor_name, value) _Static_assert((int)name == (int)vendor_name, #vendor_name);
#define TEXT(name) #name
#define EXPANDED(name) TEXT(name)

// cuda.h's macros must turn the plain name into the symbol that the binding looks up. The binding
// takes cuEventElapsedTime_v2 where there is one, so that is the one exception.
#define CUDA_FUNCTION(name, suffix, parameters, arguments)                                          \
  SAME_TYPE(gocomm_cuda.name, cu##name)                                                             \
  _Static_assert(!__builtin_strcmp(EXPANDED(cu##name), "cu" #name #suffix) ||                       \
                     !__builtin_strcmp(EXPANDED(cu##name), "cuEventElapsedTime_v2"), "cu" #name " is renamed");
CUDA_FUNCTIONS(CUDA_FUNCTION)
CUDA_CONSTANTS(SAME_VALUE)
_Static_assert(sizeof(CUuuid) == 16, "CUuuid");
#define SAME_FIELD(type, field)                                                                     \
  _Static_assert(offsetof(cuda_copy_2d_layout, field) == offsetof(CUDA_MEMCPY2D, field) &&          \
                     __builtin_types_compatible_p(type, __typeof__((CUDA_MEMCPY2D){0}.field)), #field);
CUDA_COPY_2D_FIELDS(SAME_FIELD)
_Static_assert(sizeof(cuda_copy_2d_layout) == sizeof(CUDA_MEMCPY2D), "CUDA_MEMCPY2D");

#define NCCL_FUNCTION(name, ...) SAME_TYPE(gocomm_nccl.name, nccl##name)
NCCL_FUNCTIONS(NCCL_FUNCTION)
NCCL_LATER_FUNCTIONS(NCCL_FUNCTION)
NCCL_FUNCTION(GetErrorString, )
NCCL_FUNCTION(GetLastError, )
NCCL_CONSTANTS(SAME_VALUE)
_Static_assert(sizeof(nccl_id_layout) == sizeof(ncclUniqueId) && _Alignof(nccl_id_layout) == _Alignof(ncclUniqueId), "ncclUniqueId");
#define SAME_CONFIG_FIELD(field)                                                                    \
  _Static_assert(offsetof(nccl_config_layout, field) == offsetof(ncclConfig_t, field) &&            \
                     __builtin_types_compatible_p(__typeof__((nccl_config_layout){0}.field), __typeof__((ncclConfig_t){0}.field)), #field);
SAME_CONFIG_FIELD(size) SAME_CONFIG_FIELD(magic) SAME_CONFIG_FIELD(version) SAME_CONFIG_FIELD(blocking) SAME_CONFIG_FIELD(cgaClusterSize)
#define SAME_OFFSET(field) _Static_assert(offsetof(nccl_config_2_28, field) == offsetof(ncclConfig_t, field), #field);
SAME_OFFSET(blocking) SAME_OFFSET(netName) SAME_OFFSET(commName) SAME_OFFSET(CTAPolicy) SAME_OFFSET(nvlinkCentricSched)
