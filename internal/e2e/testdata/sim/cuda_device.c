// Devices and contexts.
#include <unistd.h>

#include "sim.h"

enum { MOST_GPUS = 64 };
struct CUctx_st {
  int gpu, retained;
};
static struct CUctx_st contexts[MOST_GPUS];
static int visible = -1;
static __thread cuda_context current;

#define NEED_DEVICE(device)                                                                         \
  if (device < 0 || device >= visible) return visible < 0 ? NOT_INITIALIZED : INVALID_DEVICE

int sim_current_gpu(void) { return current && current->retained ? current->gpu : -1; }
int sim_current_ordinal(void) { return current - contexts; }

cuda_result cuInit(unsigned flags) {
  while (!strcmp(getenv("SIM_FAULT") ?: "", "setup-hang")) sleep(1);
  if (flags || getenv("SIM_INIT_ERROR")) return sim_setting("SIM_INIT_ERROR", INVALID_VALUE);
  int gpus = sim_setting("SIM_GPUS", 16), count = 0;
  char *list = getenv("CUDA_VISIBLE_DEVICES");
  for (; !list && count < gpus; count++) contexts[count].gpu = count;
  for (; list && *list; list += *list == ',') {
    char *item = list;
    int gpu = strtol(item, &list, 10);
    if (list == item || gpu < 0 || gpu >= gpus) break;
    contexts[count++].gpu = gpu;
  }
  if (!count) return CUDA_NO_DEVICE;
  visible = count;
  return 0;
}

cuda_result cuDriverGetVersion(int *version) { return *version = 12040, 0; }

cuda_result cuGetErrorName(cuda_result code, const char **text) {
  switch (code) {
  case CUDA_OUT_OF_MEMORY: return *text = "CUDA_ERROR_OUT_OF_MEMORY", 0;
  case CUDA_NO_DEVICE: return *text = "CUDA_ERROR_NO_DEVICE", 0;
  case 803: return *text = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", 0;
  default: return *text = NULL, INVALID_VALUE;
  }
}

cuda_result cuGetErrorString(cuda_result code, const char **text) {
  cuda_result unknown = cuGetErrorName(code, text);
  if (!unknown) *text = "simulated failure";
  return unknown;
}

cuda_result cuDeviceGetCount(int *count) { return visible < 0 ? NOT_INITIALIZED : (*count = visible, 0); }

cuda_result cuDeviceGet(int *device, int ordinal) {
  NEED_DEVICE(ordinal);
  return *device = ordinal, 0;
}

cuda_result cuDeviceGetName(char *text, int size, int device) {
  NEED_DEVICE(device);
  return snprintf(text, size, "simulated"), 0;
}

cuda_result cuDeviceGetPCIBusId(char *text, int size, int device) {
  NEED_DEVICE(device);
  return snprintf(text, size, "0000:%02X:00.0", 0x10 + contexts[device].gpu), 0;
}

cuda_result cuDeviceGetUuid_v2(struct CUuuid_st *uuid, int device) {
  NEED_DEVICE(device);
  memset(uuid->bytes, 0xab, sizeof uuid->bytes);
  return uuid->bytes[15] = contexts[device].gpu, 0;
}

cuda_result cuDeviceGetAttribute(int *value, unsigned which, int device) {
  NEED_DEVICE(device);
  int capability = sim_setting("SIM_CAPABILITY", 90);
  if (which != CUDA_CAPABILITY_MAJOR && which != CUDA_CAPABILITY_MINOR) return INVALID_VALUE;
  return *value = which == CUDA_CAPABILITY_MAJOR ? capability / 10 : capability % 10, 0;
}

cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device) {
  NEED_DEVICE(device);
  contexts[device].retained++;
  return *context = &contexts[device], 0;
}

cuda_result cuDevicePrimaryCtxRelease_v2(int device) {
  NEED_DEVICE(device);
  return contexts[device].retained ? (contexts[device].retained--, 0) : INVALID_CONTEXT;
}

cuda_result cuCtxSetCurrent(cuda_context context) { return current = context, 0; }
