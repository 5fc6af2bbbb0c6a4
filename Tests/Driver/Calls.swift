import FoundationEssentials
import SallyportClient

/// The commands for sequences, JSON and file URLs. A command that loops emits each element as an event.
let callCommands: Commands = [
  "watchProgress": { arguments, driver in
    for await progress in try driver.task(arguments).progressUpdates { driver.emit("progress", progress.json) }
    return .null
  },
  "lines": { arguments, driver in
    for try await line in try driver.task(arguments).lines { driver.emit("line", line.json) }
    return .null
  },
  "events": { arguments, driver in
    let events = try driver.object(arguments.target, as: Session.self)
      .events(for: Request(arguments, driver: driver), reconnects: arguments.reconnects.bool ?? false)
    for try await event in events {
      driver.emit("event", ["type": event.type, "data": event.data, "id": event.id])
      if event.data == arguments.until.string { break }
    }
    return .null
  },
  "trailers": { arguments, driver in try await driver.task(arguments).trailers.json },
  "exchangeJSON": { arguments, driver in
    try await driver.object(arguments.target, as: Session.self)
      .decoded(JSON.self, for: Request(url: arguments.url.asURL, json: arguments.value)).0
  },
  "uploadFile": { arguments, driver in
    try await driver.object(arguments.target, as: Session.self)
      .upload(for: Request(arguments, driver: driver), fromFile: arguments.file.asURL).1.json
  },
  "downloadFile": { arguments, driver in
    try await driver.object(arguments.target, as: Session.self)
      .download(from: arguments.url.asURL, to: arguments.file.asURL).json
  },

  "messages": { arguments, driver in
    for try await message in try driver.object(arguments.target, as: WebSocket.self) {
      driver.emit("message", message.json)
    }
    return .null
  },
  "sendJSON": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self).send(json: arguments.value)
    return .null
  },
  "receiveJSON": { arguments, driver in
    try await driver.object(arguments.target, as: WebSocket.self).receive(JSON.self).json
  },
  "streamRecord": { arguments, driver in
    if let socket = try? driver.object(arguments.target, as: WebSocket.self) {
      return ["outcome": socket.metrics?.outcome, "status": socket.response.status]
    }
    return ["outcome": try driver.object(arguments.target, as: StreamTask.self).metrics?.outcome]
  },
]
