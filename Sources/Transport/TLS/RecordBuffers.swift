import COpenSSL
import Glibc

/// An idle connection gives its record buffers back, so OpenSSL allocates one for every read and write. At that size
/// `malloc` searches and merges its bins each time; here each thread keeps the last one that was freed for the next.
package enum RecordBuffers {
  private static let size: Int = 17 << 10

  private static let spare: pthread_key_t = {
    var key = pthread_key_t()
    pthread_key_create(&key) { free($0) }
    return key
  }()

  /// Has no effect unless it is the process's first use of OpenSSL.
  package static func recycle() {
    CRYPTO_set_mem_functions(
      { length, _, _ in RecordBuffers.allocate(length) }, { block, length, _, _ in realloc(block, length) },
      { block, _, _ in RecordBuffers.release(block) })
  }

  private static func allocate(_ length: Int) -> UnsafeMutableRawPointer? {
    guard length > 16 << 10, length <= size else { return malloc(length) }
    guard let block = pthread_getspecific(spare) else { return malloc(size) }
    pthread_setspecific(spare, nil)
    return block
  }

  private static func release(_ block: UnsafeMutableRawPointer?) {
    guard (size..<size + 64).contains(malloc_usable_size(block)), pthread_getspecific(spare) == nil else {
      return free(block)
    }
    pthread_setspecific(spare, block)
  }
}
