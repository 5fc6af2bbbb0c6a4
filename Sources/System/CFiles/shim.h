// What Swift's Glibc module leaves out of Linux's file interface.
#include <linux/falloc.h>
#include <stdint.h>

int fallocate(int file, int mode, int64_t offset, int64_t length);

static const int shim_F_OFD_GETLK = 36;
static const int shim_F_OFD_SETLK = 37;
static const int shim_F_OFD_SETLKW = 38;
