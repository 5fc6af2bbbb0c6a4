// Preloaded into the gateway, this counts allocations in the file that ALLOCATION_COUNTS names: first all that are not
// OpenSSL's, then OpenSSL's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { OWN, OPENSSL };

static atomic_long before_mapping[2];
static atomic_long *counts = before_mapping;

#define NEXT(name) ({ static typeof(name) *next; next ?: (next = dlsym(RTLD_NEXT, #name)); })

void *malloc(size_t size) { counts[OWN]++; return NEXT(malloc)(size); }
void *calloc(size_t count, size_t size) { counts[OWN]++; return NEXT(calloc)(count, size); }
void *realloc(void *block, size_t size) { counts[OWN]++; return NEXT(realloc)(block, size); }
void *aligned_alloc(size_t alignment, size_t size) { counts[OWN]++; return NEXT(aligned_alloc)(alignment, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
  counts[OWN]++;
  return NEXT(posix_memalign)(block, alignment, size);
}

static void *openssl_malloc(size_t size, const char *file, int line) {
  counts[OPENSSL]++;
  return NEXT(malloc)(size);
}
static void *openssl_realloc(void *block, size_t size, const char *file, int line) {
  counts[OPENSSL]++;
  return NEXT(realloc)(block, size);
}

__attribute__((constructor)) static void start_counting(void) {
  int file = open(getenv("ALLOCATION_COUNTS"), O_RDWR);
  counts = mmap(NULL, sizeof before_mapping, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (counts == MAP_FAILED || !CRYPTO_set_mem_functions(openssl_malloc, openssl_realloc, NULL)) abort();
}
