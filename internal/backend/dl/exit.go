package dl

/*
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>

extern void __cxa_finalize(void *key);

// A library registers its handlers under the address of its __dso_handle. That symbol is hidden, but it is
// a word of data that points to itself, and any other such word matches no handler.
static void run_handlers_in(uintptr_t start, size_t bytes) {
  const size_t word = sizeof(void *);
  for (uintptr_t at = (start + word - 1) / word * word; at + word <= start + bytes; at += word)
    if (*(uintptr_t *)at == at) __cxa_finalize((void *)at);
}

struct segments {
  uintptr_t base;
  const ElfW(Phdr) *first;
  int count;
};

static int find_segments(struct dl_phdr_info *library, size_t size, void *wanted) {
  struct segments *s = wanted;
  if (library->dlpi_addr == s->base) s->first = library->dlpi_phdr, s->count = library->dlpi_phnum;
  return s->count;
}

static void run_exit_handlers(void *library) {
  struct link_map *map;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map)) return;
  struct segments s = {.base = map->l_addr};
  dl_iterate_phdr(find_segments, &s);
  for (const ElfW(Phdr) *p = s.first; s.count--; p++)
    if (p->p_type == PT_LOAD && p->p_flags & PF_W) run_handlers_in(s.base + p->p_vaddr, p->p_filesz);
}
*/
import "C"

// RunExitHandlers runs what this library alone has registered with atexit, which a Go program's exit
// skips. The library stays loaded, and no handler runs twice.
func (l Library) RunExitHandlers() { C.run_exit_handlers(l.Handle) }
