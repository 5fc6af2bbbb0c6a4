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
