import Glibc
package import SallyportWire

extension Host {
  /// Asks the system as any other program would, so that its hosts file and VPN settings count. This blocks.
  package func systemAddresses() throws(ResolutionFailure) -> [IPAddress] {
    if case .address(let address) = self { return [address] }
    var hints = addrinfo()
    var list: UnsafeMutablePointer<addrinfo>?
    hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
    errno = 0
    let status = getaddrinfo(description, nil, &hints, &list)
    let cause = SystemError.last
    guard status == 0, let list else {
      switch status {
      // Without a descriptor glibc can't read its configuration, and may report that as an unknown name.
      case _ where cause.code == EMFILE || cause.code == ENFILE: throw .exhausted(cause)
      case EAI_NONAME: throw .notFound
      case EAI_AGAIN: throw .timedOut
      default: throw .other(String(cString: gai_strerror(status)))
      }
    }
    defer { freeaddrinfo(list) }
    return sequence(first: list) { $0.pointee.ai_next }.compactMap {
      $0.pointee.ai_addr.flatMap { SocketAddress($0) }?.address
    }
  }
}
