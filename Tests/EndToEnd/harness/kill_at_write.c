// Preloaded into a program, this kills it at the write to a store's key files whose number is KILL_AT_WRITE. It counts
// across threads, which strace can't. Odd numbers die before the write, or after the first of its sectors, and
// even numbers just after it.
#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int count;

static int is_key_file(int descriptor) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
  return name && strstr(name, "key");
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
  if (!is_key_file(descriptor)) return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
  int target = atoi(getenv("KILL_AT_WRITE"));
  if (++count == target) {
    if (size > 512) syscall(SYS_pwrite64, descriptor, bytes, 512, offset);
    kill(getpid(), SIGKILL);
  }
  ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, size, offset);
  if (++count == target) kill(getpid(), SIGKILL);
  return written;
}
