#include <sqlite3.h>

// SQLITE_TRANSIENT is a cast that Swift cannot import.
static inline int shim_sqlite3_bind_text_copy(sqlite3_stmt *statement, int index, const char *text, int length) {
  return sqlite3_bind_text(statement, index, text, length, SQLITE_TRANSIENT);
}

static inline int shim_sqlite3_bind_blob_copy(sqlite3_stmt *statement, int index, const void *bytes, int length) {
  return length == 0 ? sqlite3_bind_zeroblob(statement, index, 0)
                     : sqlite3_bind_blob(statement, index, bytes, length, SQLITE_TRANSIENT);
}

// Swift cannot import the extended result codes either.
static const int shim_SQLITE_IOERR_SHORT_READ = SQLITE_IOERR_SHORT_READ;
static const int shim_SQLITE_READONLY_DBMOVED = SQLITE_READONLY_DBMOVED;

// Takes or releases one of the write-ahead log's locks, through the connection's own file. The log must be open.
static inline int shim_sqlite3_shm_lock(sqlite3 *connection, int offset, int flags) {
  sqlite3_file *file = 0;
  int status = sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  return status == SQLITE_OK ? file->pMethods->xShmLock(file, offset, 1, flags) : status;
}

// Glibc's module hides fallocate. Where a file system lacks it, posix_fallocate writes zeros instead, which could
// overwrite what another process is writing.
static inline int shim_fallocate(int descriptor, long length) {
  extern int fallocate(int, int, long, long);
  return fallocate(descriptor, 0, 0, length);
}
