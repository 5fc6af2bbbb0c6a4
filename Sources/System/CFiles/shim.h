// What Swift's Glibc module leaves out of Linux's file interface.
#include <linux/falloc.h>
#include <linux/stat.h>
#include <stdint.h>
#include <sys/uio.h>

int fallocate(int file, int mode, int64_t offset, int64_t length);
ssize_t preadv2(int file, const struct iovec *buffers, int count, off_t offset, int flags);
int statx(int folder, const char *path, int flags, unsigned int mask, struct statx *status);

static const int shim_RWF_NOWAIT = 8;
static const int shim_F_OFD_GETLK = 36;
static const int shim_F_OFD_SETLK = 37;
static const int shim_F_OFD_SETLKW = 38;
