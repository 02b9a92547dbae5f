// gocomm's one kernel, run thread by thread as the C in copy_rows.ptx's comment says. The PTX itself does not run.
#include "sim.h"

struct launch {
  uint64_t to, to_pitch, to_part, from, from_pitch, from_part, width, rows, unit;
  uint64_t grid_x, grid_y, block_x, block_y;
};
enum { PARAMETERS = 9, NOT_FOUND = 500 };

static struct CUmod_st {
  int loaded;
} module;

cuda_result cuModuleLoadData(cuda_module *loaded, const void *image) {
  NEED_CONTEXT;
  if (getenv("CUDA_DISABLE_PTX_JIT")) return CUDA_JIT_DISABLED;
  if (!strstr(image, ".entry copy_rows(")) return INVALID_VALUE;
  sim_await_device();
  return module.loaded++, *loaded = &module, 0;
}

cuda_result cuModuleUnload(cuda_module m) {
  NEED_CONTEXT;
  return m == &module && module.loaded ? (module.loaded--, 0) : INVALID_HANDLE;
}

cuda_result cuModuleGetFunction(cuda_function *function, cuda_module m, const char *name) {
  NEED_CONTEXT;
  return strcmp(name, "copy_rows") ? NOT_FOUND : (*function = (cuda_function)m, 0);
}

static char *part_at(uint64_t address, uint64_t pitch, const struct launch *l) {
  if (address % l->unit || pitch % l->unit) SIM_DIE("a kernel's address is misaligned");
  char *backing = sim_backing(address, (l->rows - 1) * pitch + l->width);
  if (!backing) SIM_DIE("a kernel's address is out of bounds");
  return backing;
}

static void run_kernel(void *argument) {
  const struct launch *l = argument;
  for (uint64_t part = 0; part < l->grid_x; part++) {
    char *to = part_at(l->to + part * l->to_part, l->to_pitch, l);
    char *from = part_at(l->from + part * l->from_part, l->from_pitch, l);
    for (uint64_t y = 0; y < l->grid_y * l->block_y; y++)
      for (uint64_t row = y; row < l->rows; row += l->grid_y * l->block_y)
        for (uint64_t x = 0; x < l->block_x; x++)
          for (uint64_t column = x * l->unit; column < l->width; column += l->block_x * l->unit)
            memcpy(to + row * l->to_pitch + column, from + row * l->from_pitch + column, l->unit);
  }
}

cuda_result cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared, cuda_stream s, void **parameters, void **extra) {
  NEED_CONTEXT;
  if (getenv("SIM_NO_LAUNCH")) return CUDA_OUT_OF_MEMORY;
  if (function != (cuda_function)&module || !module.loaded) return INVALID_HANDLE;
  if (!grid_x || !grid_y || grid_y > 65535 || grid_z != 1 || !block_x || !block_y || block_x * block_y > 1024 || block_z != 1 ||
      shared || extra)
    return INVALID_VALUE;
  struct launch l = {.grid_x = grid_x, .grid_y = grid_y, .block_x = block_x, .block_y = block_y};
  for (int i = 0; i < PARAMETERS; i++) memcpy((char *)&l + i * sizeof(uint64_t), parameters[i], sizeof(uint64_t));
  if (!l.unit || 16 % l.unit || l.width % l.unit) SIM_DIE("the kernel cannot move units of %d bytes", (int)l.unit);
  return sim_enqueue(s, run_kernel, &l, sizeof l), 0;
}
