import CSQLite
import Glibc
import SallyportWire

/// The checkpoints of one connection's write-ahead log.
///
/// Before 3.51.3, SQLite can lose committed pages if one process starts a checkpoint while another's write resets the
/// log. So a write here holds the checkpoint lock too, and a checkpoint the write lock. These are SQLite's own locks,
/// so they also hold off a process that takes no such care.
final class WriteAheadLog {
  /// The locks, by their numbers in SQLite's WAL file format.
  private enum Lock: Int32 {
    case write, checkpoint
  }

  /// The length in pages from which a checkpoint is due. It is SQLite's default.
  private static let checkpointLength: Int32 = 1000
  private static let microsecondsBetweenTries: useconds_t = 500

  private let connection: OpaquePointer?
  /// The log's length in pages after this connection's last commit.
  private var length: Int32 = 0

  /// Takes over from SQLite's automatic checkpoints. The connection must be in WAL mode, and have read since.
  init(of connection: OpaquePointer?) {
    self.connection = connection
    sqlite3_wal_hook(
      connection,
      { log, _, _, length in
        if let log { Unmanaged<WriteAheadLog>.fromOpaque(log).takeUnretainedValue().length = length }
        return SQLITE_OK
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  var isCheckpointDue: Bool { length >= Self.checkpointLength }

  /// Keeps all checkpoints from starting, until `allowCheckpoints`. Returns false if one still runs at the deadline.
  func excludeCheckpoints(deadline: Instant) -> Bool {
    while !acquire(.checkpoint) {
      guard .now < deadline else { return false }
      usleep(Self.microsecondsBetweenTries)
    }
    return true
  }

  func allowCheckpoints() {
    release(.checkpoint)
  }

  /// Copies the log into the main file, unless another process is writing. No transaction may be open.
  func checkpoint() {
    guard acquire(.write) else { return }
    // The other modes take the write lock themselves, but go on without it if it is busy.
    sqlite3_wal_checkpoint_v2(connection, "main", SQLITE_CHECKPOINT_PASSIVE, nil, nil)
    release(.write)
    length = 0
  }

  private func acquire(_ lock: Lock) -> Bool {
    shim_sqlite3_shm_lock(connection, lock.rawValue, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE) == SQLITE_OK
  }

  private func release(_ lock: Lock) {
    _ = shim_sqlite3_shm_lock(connection, lock.rawValue, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE)
  }
}
