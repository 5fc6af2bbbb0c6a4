import FoundationEssentials
import SallyportClient

extension WebSocket.Message: JSONConvertible {
  var json: JSON {
    switch self {
    case .text(let text): text.json
    case .data(let data): data.json
    }
  }
}

let streamCommands: Commands = [
  "webSocket": { arguments, driver in
    driver.keep(
      try await driver.object(arguments.target, as: Session.self).webSocket(
        for: Request(arguments, driver: driver), protocols: arguments.protocols.elements.compactMap(\.string),
        maximumMessageSize: arguments.maximumMessageSize.int ?? 16 << 20))
  },
  "sendMessage": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self)
      .send(arguments.message.string.map { .text($0) } ?? .data(arguments.message.bytes))
    return .null
  },
  "receiveMessage": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self).receive().json
  },
  "ping": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self).ping()
    return .null
  },
  "closeSocket": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self)
      .close(code: UInt16(arguments.code.integer), reason: arguments.reason.text)
    return .null
  },
  "socketState": { arguments, driver in
    let socket = try driver.object(arguments.target, as: WebSocket.self)
    let closure = await socket.closure
    return ["protocol": socket.chosenProtocol, "code": closure.map { Int($0.code) }, "reason": closure?.reason]
  },

  "stream": { arguments, driver in
    driver.keep(
      try await driver.object(arguments.target, as: Session.self).stream(
        toHost: arguments.host.text, port: UInt16(arguments.port.integer), isSecure: arguments.isSecure.bool ?? false))
  },
  "read": { arguments, driver in try await driver.object(arguments.target, as: StreamTask.self).read().json },
  "write": { arguments, driver in
    let stream = try driver.object(arguments.target, as: StreamTask.self)
    for _ in 0..<(arguments.times.int ?? 1) { try await stream.write(arguments.content.bytes) }
    if arguments.thenClose.bool == true { stream.close() }
    return .null
  },
  "closeWrite": { arguments, driver in
    try await driver.object(arguments.target, as: StreamTask.self).closeWrite()
    return .null
  },
  "startTLS": { arguments, driver in
    try await driver.object(arguments.target, as: StreamTask.self).startSecureConnection()
    return .null
  },
]
