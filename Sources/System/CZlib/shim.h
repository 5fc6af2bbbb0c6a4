#include <zlib.h>

// Adding 16 to the window's bits asks for gzip's wrapping.
static inline int shim_inflateInitGzip(z_stream *stream) { return inflateInit2(stream, 16 + MAX_WBITS); }
