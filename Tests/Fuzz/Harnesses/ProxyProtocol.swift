import SallyportWire

func checkProxyHeader(_ input: [UInt8]) throws {
  func verdict(_ bytes: some Sequence<UInt8>) -> Result<ProxyHeader?, MalformedProxyHeader> {
    Result { () throws(MalformedProxyHeader) in try ProxyHeader.parse(Array(bytes)) }
  }
  let whole = verdict(input)
  for cut in input.cuts.prefix(20) {
    try require([.success(nil), whole].contains(verdict(input[..<cut])), "more bytes never change a verdict")
  }
  try require(verdict(input + repeatElement(0, count: 4096)) != .success(nil), "the wait for a header is bounded")

  guard case .success(let header?) = whole else { return }
  try require(header.length <= input.count && verdict(input[..<header.length]) == whole, "a header stands alone")
  try require(verdict(input[..<(header.length - 1)]) == .success(nil), "none of the client's bytes are taken")
  guard let source = header.source, let destination = header.destination else {
    return try require(header.source == header.destination, "there are both addresses or none")
  }
  let addresses = [source, destination].flatMap { withUnsafeBytes(of: $0.bits.bigEndian, Array.init) }
  let text = Array("PROXY TCP6 \(source) \(destination) 1 2\r\n".utf8)
  for written in [text, Array("\r\n\r\n\0\r\nQUIT\n!!\0$".utf8) + addresses + [0, 1, 0, 2]] {
    let read = try ProxyHeader.parse(written)
    try require(read?.source == source && read?.destination == destination, "both versions carry the addresses")
  }
}
