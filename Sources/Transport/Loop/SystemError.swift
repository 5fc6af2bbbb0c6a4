import Glibc

/// An `errno` value.
package struct SystemError: Error, Equatable, CustomStringConvertible {
  package let code: Int32

  package init(_ code: Int32) {
    self.code = code
  }

  package static var last: SystemError { SystemError(errno) }

  package var description: String { String(cString: strerror(code)) }

  /// Whether this process or machine has run out of something, as opposed to the peer being at fault.
  package var isResourceExhaustion: Bool { [EMFILE, ENFILE, ENOBUFS, ENOMEM, EADDRNOTAVAIL].contains(code) }

  /// Whether the kernel has given up on a connection whose peer does not answer. It reports the last ICMP error, if
  /// any.
  var meansPeerIsLost: Bool { [ETIMEDOUT, EHOSTUNREACH, ENETUNREACH, EHOSTDOWN, ENETDOWN].contains(code) }

  var isRetryable: Bool { code == EAGAIN || code == EINTR }

  @discardableResult package static func check(_ result: Int32) throws(SystemError) -> Int32 {
    guard result >= 0 else { throw .last }
    return result
  }

  static func check(uv status: Int32) throws(SystemError) {
    guard status >= 0 else { throw SystemError(-status) }
  }
}
