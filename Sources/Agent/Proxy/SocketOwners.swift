import Glibc
import SallyportTransport
import SallyportWire

/// Asks the kernel which user owns a local TCP socket (sock_diag(7)). Each request names one socket, so its cost does
/// not depend on how many there are.
final class SocketOwners {
  private static let diagnosticsProtocol: Int32 = 4
  private static let byFamily: UInt16 = 20
  private static let loopbackInterface: UInt32 = 1

  /// Offsets into `nlmsghdr` with `inet_diag_msg` behind it.
  private enum ReplyOffset {
    static let type = 4
    static let remotePort = 22
    static let user = 80
    static let inode = 84
    static let length = 88
  }

  private let descriptor: Int32

  init() throws(SystemError) {
    let type = SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue
    descriptor = try SystemError.check(socket(AF_NETLINK, Int32(type), Self.diagnosticsProtocol))
  }

  deinit { close(descriptor) }

  /// Returns the user who holds the other end of a connection that has been accepted, or nil if nobody does any
  /// more.
  func user(at peer: SocketAddress, connectedTo listener: SocketAddress) -> uid_t? {
    guard let user = owner(of: peer, connectedTo: listener) else { return nil }
    // After a reset, another user may have connected from the same port. Our end of that would be unaccepted still.
    return owner(of: listener, connectedTo: peer) == nil ? nil : user
  }

  private func owner(of local: SocketAddress, connectedTo remote: SocketAddress) -> uid_t? {
    let request = Self.request(about: local, connectedTo: remote)
    var reply = [UInt8](repeating: 0, count: 1024)
    // The kernel has answered by the time that `send` returns.
    guard send(descriptor, request, request.count, 0) == request.count,
      recv(descriptor, &reply, reply.count, 0) >= ReplyOffset.length
    else { return nil }
    return reply.withUnsafeBytes { reply in
      // If there is no such connection, the kernel describes a listener on that port. A socket that no process holds
      // has no inode, and may claim to be root's.
      guard reply.loadUnaligned(fromByteOffset: ReplyOffset.type, as: UInt16.self) == Self.byFamily,
        reply.loadUnaligned(fromByteOffset: ReplyOffset.remotePort, as: UInt16.self) == remote.port.bigEndian,
        reply.loadUnaligned(fromByteOffset: ReplyOffset.inode, as: UInt32.self) != 0
      else { return nil }
      return reply.loadUnaligned(fromByteOffset: ReplyOffset.user, as: uid_t.self)
    }
  }

  /// Returns the bytes of an `nlmsghdr` and an `inet_diag_req_v2`.
  private static func request(about local: SocketAddress, connectedTo remote: SocketAddress) -> [UInt8] {
    func bytes<Number: FixedWidthInteger>(_ numbers: Number...) -> [UInt8] { numbers.withUnsafeBytes(Array.init) }
    func bytes(of address: IPAddress) -> [UInt8] {
      bytes((address.v4.map { UInt128($0) << 96 } ?? address.bits).bigEndian)
    }
    let family = local.address.isV4 ? AF_INET : AF_INET6
    let isRequest = UInt16(1)
    let anyState = UInt32.max
    let anyCookie = UInt64.max
    let parts: [[UInt8]] = [
      bytes(byFamily, isRequest), bytes(UInt64(0)), [UInt8(family), UInt8(IPPROTO_TCP), 0, 0], bytes(anyState),
      bytes(local.port.bigEndian, remote.port.bigEndian), bytes(of: local.address), bytes(of: remote.address),
      bytes(loopbackInterface), bytes(anyCookie),
    ]
    let rest = parts.flatMap(\.self)
    return bytes(UInt32(4 + rest.count)) + rest
  }
}
