// The compiler credits the system's socket types to whichever of these modules it reads first.
import CAres
import CLibUV
import CSocket
import Glibc
package import SallyportWire

extension SocketAddress {
  var family: Int32 { address.isV4 ? AF_INET : AF_INET6 }

  init?(_ system: UnsafePointer<sockaddr>) {
    switch Int32(system.pointee.sa_family) {
    case AF_INET:
      let v4 = UnsafeRawPointer(system).loadUnaligned(as: sockaddr_in.self)
      self.init(IPAddress(v4.sin_addr), port: UInt16(bigEndian: v4.sin_port))
    case AF_INET6:
      let v6 = UnsafeRawPointer(system).loadUnaligned(as: sockaddr_in6.self)
      self.init(IPAddress(v6.sin6_addr), port: UInt16(bigEndian: v6.sin6_port))
    default:
      return nil
    }
  }

  /// The address that a call such as `accept` or `getsockname` fills in, unless the call fails.
  init?(filledBy call: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) -> Int32) {
    var storage = sockaddr_storage()
    var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
    let filled = withUnsafeMutablePointer(to: &storage) { storage in
      storage.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, &length) < 0 ? nil : SocketAddress($0) }
    }
    guard let filled else { return nil }
    self = filled
  }

  func withSystemAddress(_ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32) -> Int32 {
    func pass<System>(_ system: System) -> Int32 {
      withUnsafePointer(to: system) { system in
        system.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, socklen_t(MemoryLayout<System>.size)) }
      }
    }
    if let bits = address.v4 {
      var v4 = sockaddr_in()
      v4.sin_family = sa_family_t(AF_INET)
      v4.sin_port = port.bigEndian
      v4.sin_addr.s_addr = bits.bigEndian
      return pass(v4)
    }
    var v6 = sockaddr_in6()
    v6.sin6_family = sa_family_t(AF_INET6)
    v6.sin6_port = port.bigEndian
    v6.sin6_addr = unsafeBitCast(address.bits.bigEndian, to: in6_addr.self)
    return pass(v6)
  }
}

extension IPAddress {
  init(_ system: in_addr) {
    self.init(v4: UInt32(bigEndian: system.s_addr))
  }

  init(_ system: in6_addr) {
    self.init(bits: UInt128(bigEndian: unsafeBitCast(system, to: UInt128.self)))
  }

  /// The addresses of this machine's interfaces.
  package static func interfaceAddresses() throws(SystemError) -> Set<IPAddress> {
    var list: UnsafeMutablePointer<ifaddrs>?
    try SystemError.check(getifaddrs(&list))
    defer { freeifaddrs(list) }
    guard let list else { return [] }
    let interfaces = sequence(first: list) { $0.pointee.ifa_next }
    return Set(interfaces.compactMap { $0.pointee.ifa_addr.flatMap { SocketAddress($0) }?.address })
  }
}
