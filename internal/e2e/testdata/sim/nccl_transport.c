// Moves bytes between ranks over Unix sockets.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "nccl.h"

static struct sockaddr_un address_of(nccl_comm comm, int rank) {
  struct sockaddr_un address = {AF_UNIX};
  const char *dir = getenv("SIM_SOCKET_DIR"); // for ranks in several network namespaces, which share no abstract socket
  uint64_t hash = 0;
  for (int i = 0; i < 90 && comm->id.bytes[i]; i++) hash = hash * 131 + comm->id.bytes[i];
  if (dir) snprintf(address.sun_path, sizeof address.sun_path, "%s/%lx-%d", dir, hash, rank);
  else snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.90s/%d", comm->id.bytes, rank);
  return address;
}

nccl_result sim_connect(nccl_comm comm) {
  comm->sockets = calloc(comm->ranks, sizeof *comm->sockets);
  struct sockaddr_un own = address_of(comm, comm->rank);
  int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(listener, (void *)&own, sizeof own) || listen(listener, comm->ranks)) return sim_fail(SYSTEM_ERROR, "a rank joined twice");
  for (int peer = 0; peer < comm->rank; peer++) {
    struct sockaddr_un theirs = address_of(comm, peer);
    int fd = comm->sockets[peer] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(fd, (void *)&theirs, sizeof theirs)) {
      if (comm->aborted) return close(listener), SYSTEM_ERROR;
      usleep(1000);
    }
    if (write(fd, &comm->rank, sizeof comm->rank) < 0) return SYSTEM_ERROR;
  }
  for (int later = comm->rank + 1, peer; later < comm->ranks; later++) {
    while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 10) < 1)
      if (comm->aborted) return close(listener), SYSTEM_ERROR;
    int fd = TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
    if (recv(fd, &peer, sizeof peer, MSG_WAITALL) != sizeof peer) return SYSTEM_ERROR;
    comm->sockets[peer] = fd;
  }
  return close(listener), 0;
}

struct progress {
  uint64_t header[2];
  size_t done; // the header's bytes, then the data's
};

static int finished(struct transfer *t, struct progress *p) { return p->done == sizeof p->header + t->bytes; }

static nccl_result advance(int fd, struct transfer *t, struct progress *p) {
  while (!finished(t, p)) {
    int in_header = p->done < sizeof p->header;
    char *at = in_header ? (char *)p->header + p->done : t->data + (p->done - sizeof p->header);
    size_t left = sizeof p->header + (in_header ? 0 : t->bytes) - p->done;
    ssize_t moved = t->sends ? send(fd, at, left, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(fd, at, left, MSG_DONTWAIT);
    if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    if (moved <= 0) return sim_fail(REMOTE_ERROR, "Connection closed by remote peer");
    p->done += moved;
    if (p->done == sizeof p->header && (p->header[0] != t->label || p->header[1] != t->bytes))
      SIM_DIE("the ranks made different calls");
  }
  return 0;
}

static void copy_to_self(struct transfer *transfers, struct progress *progress, int count, int rank) {
  for (int i = 0; i < count; i++) {
    for (int k = 0; k < count && transfers[i].peer == rank && !progress[i].done; k++) {
      if (transfers[k].peer != rank || transfers[k].sends == transfers[i].sends || progress[k].done) continue;
      struct transfer *from = &transfers[transfers[i].sends ? i : k], *to = &transfers[transfers[i].sends ? k : i];
      if (from->bytes != to->bytes) SIM_DIE("a send to self and its receive differ in size");
      memmove(to->data, from->data, to->bytes);
      progress[i].done = progress[k].done = sizeof progress->header + to->bytes;
    }
    if (transfers[i].peer == rank && !progress[i].done) SIM_DIE("a send to self needs its receive in the same group");
  }
}

nccl_result sim_exchange(nccl_comm comm, struct transfer *transfers, int count) {
  struct progress progress[count + 1];
  for (int i = 0; i < count; i++) progress[i] = (struct progress){{transfers[i].label, transfers[i].bytes}, 0};
  copy_to_self(transfers, progress, count, comm->rank);
  while (!comm->aborted) {
    struct pollfd waiting[count + 1];
    char busy[comm->ranks][2];
    int waits = 0;
    memset(busy, 0, sizeof busy);
    for (int i = 0; i < count; i++) {
      struct transfer *t = &transfers[i];
      if (busy[t->peer][t->sends]) continue;
      nccl_result failed = advance(comm->sockets[t->peer], t, &progress[i]);
      if (failed) return failed;
      if (finished(t, &progress[i])) continue;
      busy[t->peer][t->sends] = 1;
      waiting[waits++] = (struct pollfd){comm->sockets[t->peer], t->sends ? POLLOUT : POLLIN, 0};
    }
    if (!waits) break;
    poll(waiting, waits, 50);
  }
  return 0;
}
