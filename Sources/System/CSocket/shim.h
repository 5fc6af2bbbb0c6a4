// What Swift's Glibc module leaves out of Linux's socket interface.
#include <linux/sockios.h>
#include <sys/socket.h>

int accept4(int listener, struct sockaddr *address, socklen_t *length, int flags);
