// What Swift's Glibc module leaves out of Linux's interface for sockets and cores, and one call to the allocator.
#include <asm/socket.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// From mimalloc, which only the release build links.
void mi_collect(_Bool force) __attribute__((weak));
static inline void shim_release_unused_memory(void) {
  if (mi_collect) mi_collect(1);
}

// Fills in a bit for each core on which this thread may run. Returns the number of bytes used, or -1.
static inline long shim_get_affinity(unsigned long *mask, size_t length) {
  return syscall(SYS_sched_getaffinity, 0, length, mask);
}

int accept4(int listener, struct sockaddr *address, socklen_t *length, int flags);

// Returns the number of packets that the kernel has dropped at a socket.
static inline unsigned shim_drop_count(int socket) {
  unsigned figures[SK_MEMINFO_VARS] = {0};
  socklen_t length = sizeof figures;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures, &length);
  return figures[SK_MEMINFO_DROPS];
}

// Glibc's own make two atomic updates around each call, so that a thread can be cancelled in it. Ours never are.
static inline ssize_t shim_recv(int socket, void *space, size_t length) {
  return syscall(SYS_recvfrom, socket, space, length, 0, NULL, NULL);
}
static inline ssize_t shim_send(int socket, const void *bytes, size_t length) {
  return syscall(SYS_sendto, socket, bytes, length, MSG_NOSIGNAL, NULL, 0);
}

// Gets the process and the user at the other end of a Unix socket, as the kernel recorded them when it was connected.
// Returns 0, or -1. The structure is `struct ucred`, which Glibc declares only for _GNU_SOURCE.
static inline int shim_peer_credentials(int socket, pid_t *process, uid_t *user) {
  struct { pid_t process; uid_t user; gid_t group; } peer = {0, (uid_t)-1, (gid_t)-1};
  socklen_t length = sizeof peer;
  int status = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length);
  *process = peer.process;
  *user = peer.user;
  return status;
}
