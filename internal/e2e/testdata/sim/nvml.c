// A simulated libnvidia-ml.so.1 for the GPUs of cuda_device.c, each with 18 NVLinks to a switch.
// It needs no other file. These variables describe the machine:
//
//   SIM_GPUS        devices on the host (16); like the real NVML, it ignores CUDA_VISIBLE_DEVICES
//   SIM_CGROUP      1 lists only the device that CUDA_VISIBLE_DEVICES names, as under SLURM's --gpus-per-task
//   SIM_FABRIC_V    1 answers only the versioned form of nvmlDeviceGetGpuFabricInfo
//   SIM_WEAK_GPU    the device that has fewer active links (none)
//   SIM_WEAK_LINKS  how many it has (17)
//   SIM_NARROW_GPU  the device that has 8 PCIe lanes, not 16 (none)
//   SIM_LOST_GPU    the device that has fallen off the bus (none)
//   SIM_NVML_HANG   1 keeps nvmlInit from returning
//   SIM_NOISY_GPU   the device whose link 3 counts a CRC error every millisecond (none)
//   SIM_FABRIC      a number that is the cluster UUID of a multi-node NVLink domain (0: a lone host)
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, GPU_IS_LOST = 15, VERSION_MISMATCH = 25, DEPRECATED = 26 };
enum { FIELD_COMMON_SPEED = 90, FIELD_CRC_ERRORS = 163, FIELD_SPEED = 164, FIELD_STATE = 165, VALUE_UNSIGNED_INT = 1 };
enum { MOST_GPUS = 64, LINKS = 18, LINK_MBPS = 26562, REMOTE_SWITCH = 2, FABRIC_COMPLETED = 3 };

struct pci_info {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct field {
  unsigned id, scope;
  int64_t timestamp, latency;
  unsigned type, status;
  union {
    unsigned number;
    uint64_t widest;
  } value;
};

struct fabric_info {
  unsigned char cluster_uuid[16];
  unsigned status, clique;
  unsigned char state;
};

struct fabric_info_v2 {
  unsigned version;
  struct fabric_info info;
  unsigned health;
};

static struct gpu {
  unsigned bus, active_links;
} gpus[MOST_GPUS];
static unsigned gpu_count, users;

#define NEED_INIT                                                                                   \
  if (!users) return UNINITIALIZED

static int64_t setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

int nvmlInit_v2(void) {
  while (setting("SIM_NVML_HANG", 0)) sleep(1);
  gpu_count = setting("SIM_GPUS", 16);
  if (gpu_count > MOST_GPUS) return INVALID_ARGUMENT;
  for (unsigned i = 0; i < gpu_count; i++) {
    gpus[i].bus = 0x10 + i;
    gpus[i].active_links = i == setting("SIM_WEAK_GPU", -1) ? setting("SIM_WEAK_LINKS", LINKS - 1) : LINKS;
  }
  return users++, 0;
}

int nvmlShutdown(void) {
  NEED_INIT;
  return users--, 0;
}

const char *nvmlErrorString(int status) { return status ? "simulated failure" : "Success"; }

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
  NEED_INIT;
  return snprintf(text, size, "simulated"), 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
  NEED_INIT;
  return *count = setting("SIM_CGROUP", 0) ? 1 : gpu_count, 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu) {
  NEED_INIT;
  if (setting("SIM_CGROUP", 0)) index = index ? gpu_count : setting("CUDA_VISIBLE_DEVICES", 0);
  if (index == setting("SIM_LOST_GPU", -1)) return GPU_IS_LOST;
  return index < gpu_count ? (*gpu = &gpus[index], 0) : INVALID_ARGUMENT;
}

int nvmlDeviceGetName(struct gpu *gpu, char *text, unsigned size) {
  NEED_INIT;
  return snprintf(text, size, "simulated"), 0;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *text, unsigned size) {
  NEED_INIT;
  return snprintf(text, size, "GPU-simulated-%x", gpu->bus), 0;
}

int nvmlDeviceGetSerial(struct gpu *gpu, char *text, unsigned size) {
  NEED_INIT;
  return snprintf(text, size, "%013u", gpu->bus), 0;
}

int nvmlDeviceGetPciInfo_v3(struct gpu *gpu, struct pci_info *info) {
  NEED_INIT;
  *info = (struct pci_info){.bus = gpu->bus};
  return snprintf(info->bus_id, sizeof info->bus_id, "00000000:%02X:00.0", gpu->bus), 0;
}

int nvmlDeviceGetMaxPcieLinkGeneration(struct gpu *gpu, unsigned *generation) {
  NEED_INIT;
  return *generation = 5, 0;
}

int nvmlDeviceGetMaxPcieLinkWidth(struct gpu *gpu, unsigned *lanes) {
  NEED_INIT;
  return *lanes = gpu - gpus == setting("SIM_NARROW_GPU", -1) ? 8 : 16, 0;
}

int nvmlDeviceGetNvLinkState(struct gpu *gpu, unsigned link, unsigned *active) {
  NEED_INIT;
  return link < LINKS ? (*active = link < gpu->active_links, 0) : INVALID_ARGUMENT;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(struct gpu *gpu, unsigned link, unsigned *type) {
  NEED_INIT;
  return link < gpu->active_links ? (*type = REMOTE_SWITCH, 0) : INVALID_ARGUMENT;
}

static unsigned crc_errors(struct gpu *gpu, unsigned link) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return gpu - gpus == setting("SIM_NOISY_GPU", -1) && link == 3 ? now.tv_sec * 1000 + now.tv_nsec / 1000000 : 0;
}

static int read_field(struct gpu *gpu, unsigned id, unsigned link, unsigned *value) {
  switch (id) {
  case FIELD_CRC_ERRORS: return link < LINKS ? (*value = crc_errors(gpu, link), 0) : INVALID_ARGUMENT;
  case FIELD_COMMON_SPEED: return *value = LINK_MBPS, 0;
  case FIELD_SPEED: return link < gpu->active_links ? (*value = LINK_MBPS, 0) : INVALID_ARGUMENT;
  case FIELD_STATE: return nvmlDeviceGetNvLinkState(gpu, link, value);
  default: return NOT_SUPPORTED;
  }
}

int nvmlDeviceGetFieldValues(struct gpu *gpu, int count, struct field *fields) {
  NEED_INIT;
  for (struct field *f = fields; f < fields + count; f++) {
    f->type = VALUE_UNSIGNED_INT;
    f->status = read_field(gpu, f->id, f->scope, &f->value.number);
  }
  return 0;
}

// A lone NVSwitch host completes its fabric too, with a zero UUID.
static int read_fabric(struct fabric_info *info) {
  NEED_INIT;
  int64_t cluster = setting("SIM_FABRIC", 0);
  *info = (struct fabric_info){.state = FABRIC_COMPLETED};
  return memcpy(info->cluster_uuid, &cluster, sizeof cluster), 0;
}

int nvmlDeviceGetGpuFabricInfo(struct gpu *gpu, struct fabric_info *info) {
  return setting("SIM_FABRIC_V", 0) ? DEPRECATED : read_fabric(info);
}

int nvmlDeviceGetGpuFabricInfoV(struct gpu *gpu, struct fabric_info_v2 *versioned) {
  return versioned->version == (2 << 24 | sizeof *versioned) ? read_fabric(&versioned->info) : VERSION_MISMATCH;
}
