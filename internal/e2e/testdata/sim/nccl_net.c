// Network plugins, and the speeds of links.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "nccl.h"

static _Atomic int communicators, plugin_lost;

nccl_result sim_net_open(nccl_comm comm) {
  if (getenv("NCCL_NET") && (plugin_lost || !strcmp(getenv("NCCL_NET"), "missing")))
    return sim_fail(INVALID_USAGE, "the network that NCCL_NET names was not found");
  const char *usual = getenv("NCCL_NET_PLUGIN") ? "Libfabric/0/GDRDMA" : "IB/0/GDRDMA";
  comm->net = plugin_lost ? "Socket/0" : getenv("SIM_NET") ?: usual;
  return communicators++, 0;
}

// NCCL erases a plugin's name as it unloads it (plugin/net.cc).
void sim_net_close(void) {
  if (!--communicators && getenv("NCCL_NET_PLUGIN") && SIM_NCCL_VERSION >= 22803 && SIM_NCCL_VERSION < 23000) plugin_lost = 1;
}

int64_t sim_domain(void) {
  return sim_setting("NCCL_MNNVL_ENABLE", 1) && !sim_setting("NCCL_P2P_DISABLE", 0) ? sim_setting("SIM_FABRIC", 0) : 0;
}

// A GPU that is alone in its communicator uses any active port of its PCIe switch (graph/topo.cc).
// A port is a lock on a file, which closing it releases.
static int take_port(int ports) {
  for (int port = 0;; port = (port + 1) % ports) {
    char path[4096];
    snprintf(path, sizeof path, "%s/sim-nic-%s-%d", getenv("TMPDIR") ?: "/tmp", getenv("NCCL_HOSTID") ?: "", port);
    int fd = open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) SIM_DIE("cannot make %s", path);
    if (!flock(fd, LOCK_EX | LOCK_NB)) return fd;
    close(fd);
    if (port == ports - 1) usleep(500);
  }
}

void sim_carry(nccl_comm comm, size_t bytes, int point_to_point) {
  int64_t mbps = sim_setting("SIM_MBPS", 0), ports = 0;
  if (comm->uses_nics) {
    mbps = sim_setting("SIM_NET_MBPS", mbps), ports = sim_setting("SIM_NICS", 0);
    int64_t two_channels = 2 * sim_setting("SIM_CHANNEL_MBPS", 0); // graph/paths.cc
    if (point_to_point && two_channels && (!mbps || two_channels < mbps)) mbps = two_channels;
  }
  if (!mbps) return;
  int port = ports ? take_port(ports) : -1;
  usleep(bytes / mbps);
  if (ports) close(port);
}
