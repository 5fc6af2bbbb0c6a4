import CSocket
import Glibc
import SallyportWire

/// The file descriptor of a non-blocking socket, with the calls that listeners and connections share.
struct Descriptor {
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)

  let number: Int32

  init(number: Int32) {
    self.number = number
  }

  /// Opens a TCP socket of the address's family. Sockets that a listener accepts inherit its options.
  init(for address: SocketAddress) throws(SystemError) {
    number = try SystemError.check(socket(address.family, Int32(SOCK_STREAM.rawValue) | Self.flags, 0))
    set(TCP_NODELAY, at: Int32(IPPROTO_TCP), to: Int32(1))
    // Finds a vanished peer of a quiet connection in 330 seconds, and keeps firewalls from forgetting a quiet tunnel.
    set(SO_KEEPALIVE, to: Int32(1))
    set(TCP_KEEPIDLE, at: Int32(IPPROTO_TCP), to: Int32(240))
    set(TCP_KEEPINTVL, at: Int32(IPPROTO_TCP), to: Int32(10))
    set(TCP_KEEPCNT, at: Int32(IPPROTO_TCP), to: Int32(9))
  }

  /// Opens a UDP socket of the address's family. It refuses a datagram that would need fragments (RFC 9298 §3.1).
  init(forDatagramsTo address: SocketAddress) throws(SystemError) {
    number = try SystemError.check(socket(address.family, Int32(SOCK_DGRAM.rawValue) | Self.flags, 0))
    if address.address.isV4 {
      set(IP_MTU_DISCOVER, at: Int32(IPPROTO_IP), to: IP_PMTUDISC_DO)
    } else {
      set(IPV6_MTU_DISCOVER, at: Int32(IPPROTO_IPV6), to: IPV6_PMTUDISC_DO)
    }
  }

  /// The error that no call has reported yet. Reading it clears it.
  var pendingError: SystemError? {
    var code: Int32 = 0
    var length = socklen_t(MemoryLayout<Int32>.size)
    getsockopt(number, SOL_SOCKET, SO_ERROR, &code, &length)
    return code == 0 ? nil : SystemError(code)
  }

  var localAddress: SocketAddress? { SocketAddress { getsockname(number, $0, $1) } }

  func set<Value: BitwiseCopyable>(_ option: Int32, at level: Int32 = SOL_SOCKET, to value: Value) {
    withUnsafeBytes(of: value) { _ = setsockopt(number, level, option, $0.baseAddress, socklen_t($0.count)) }
  }

  /// Takes the next connection from a listening socket, and returns it with its peer's address.
  func accept() throws(SystemError) -> (Descriptor, SocketAddress) {
    var accepted: Int32 = -1
    let peer = SocketAddress { address, length in
      accepted = accept4(number, address, length, Self.flags)
      return accepted
    }
    guard let peer else { throw .last }
    return (Descriptor(number: accepted), peer)
  }

  func close() {
    Glibc.close(number)
  }
}
