import SallyportWire

func checkSOCKSGreeting(_ input: [UInt8]) throws {
  try checkSOCKSMessage(input, parsedBy: SOCKSGreeting.parse, length: \.length)
}

func checkSOCKSRequest(_ input: [UInt8]) throws {
  try checkSOCKSMessage(input, parsedBy: SOCKSRequest.parse, length: \.length)
  guard let server = (try? SOCKSRequest.parse(input))?.server else { return }
  try require(Endpoint(server.description) == server, "the gateway is asked for the same server")
}

private func checkSOCKSMessage<Message: Equatable>(
  _ input: [UInt8], parsedBy parse: ([UInt8]) throws(SOCKSReply) -> Message?, length: (Message) -> Int
) throws {
  func verdict(_ bytes: some Sequence<UInt8>) -> Result<Message?, SOCKSReply> {
    Result { () throws(SOCKSReply) in try parse(Array(bytes)) }
  }
  try require(verdict(input + repeatElement(0, count: 262)) != .success(nil), "the wait for a message is bounded")
  guard case .success(let message?) = verdict(input) else { return }
  let end = length(message)
  try require(end <= input.count && verdict(input[..<end]) == .success(message), "a message stands alone")
  try require(verdict(input[..<(end - 1)]) == .success(nil), "none of the caller's bytes are taken")
}
