import FoundationEssentials
import SallyportBroker
import SallyportDeviceProtocol

/// Reads the input as a frame, and as the JSON of one. Whatever is taken must keep to its limits, and survive being sent on.
@discardableResult private func checkFrames<Message: BrokerMessage>(_ input: [UInt8], of type: Message.Type) throws
  -> Message?
{
  func decode(_ frame: some Collection<UInt8>) throws -> Message? {
    var rest = frame[...]
    var largestRequest = 0
    let message = try? BrokerFrame.decode(type) { space in
      largestRequest = max(largestRequest, space.count)
      guard rest.count >= space.count else { throw BrokerError.closed }
      space.copyBytes(from: rest.prefix(space.count))
      rest = rest.dropFirst(space.count)
    }
    try require(largestRequest <= Message.sizeLimit, "no more memory is asked for than the limit")
    return message
  }
  _ = try decode(input)
  guard let message = try decode(withUnsafeBytes(of: UInt32(input.count).bigEndian, Array.init) + input) else {
    return nil
  }
  try require(decode(BrokerFrame.encode(message)) == message, "a message is read as it was written")
  return message
}

func checkBrokerRequest(_ input: [UInt8]) throws {
  try checkFrames(input, of: BrokerRequest.self)
}

func checkPeerRequest(_ input: [UInt8]) throws {
  if case .call(_, _, let content) = try checkFrames(input, of: PeerRequest.self) { try check(content) }
}

func checkBrokerReply(_ input: [UInt8]) throws {
  try checkFrames(input, of: BrokerReply<VoucherOffer>.self)
  try checkFrames(input, of: BrokerReply<EnrolmentResponse>.self)
  try checkFrames(input, of: BrokerReply<DelegatedKey>.self)
  if case .success(let content) = try checkFrames(input, of: BrokerReply<ServiceContent>.self) { try check(content) }
}

private func check(_ content: ServiceContent) throws {
  try require(content.totalSize >= 0, "the sizes add up")
  for file in content.files {
    let names = Array("inbox/\(file.name)".utf8).split(separator: UInt8(ascii: "/")).map { Array($0).text }
    try require(names == ["inbox", file.name] && ![".", ".."].contains(file.name), "a file stays in its inbox")
    try require(file.size >= 0 && content.files.count { $0.name == file.name } == 1, "each file has a place of its own")
  }
}
