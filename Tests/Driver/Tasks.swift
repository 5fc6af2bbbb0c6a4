import FoundationEssentials
import SallyportClient

let taskCommands: Commands = [
  // On a session, these take a request. On a task, they take nothing.
  "data": { arguments, driver in
    let task = try driver.task(arguments)
    let (body, response) = try await task.data()
    return [
      "url": response.url, "status": response.status, "headers": response.headers, "body": body,
      "metrics": task.metrics?.asJSON,
    ]
  },
  "download": { arguments, driver in
    try await driver.task(arguments).download(to: FileLocation(arguments.to, driver: driver)).json
  },
  "count": { arguments, driver in try await driver.task(arguments).reduce(0) { $0 + $1.count }.json },

  "upload": { arguments, driver in
    let request = try Request(arguments, driver: driver)
    return try await driver.object(arguments.target, as: Session.self)
      .upload(for: Request(url: request.url, method: request.method), from: request.body ?? .data(Data())).1.json
  },
  "task": { arguments, driver in driver.keep(try driver.task(arguments)) },
  "response": { arguments, driver in try await driver.task(arguments).response().json },
  "chunk": { arguments, driver in try await driver.task(arguments).first { _ in true }.json },
  "suspendTask": { arguments, driver in
    try driver.task(arguments).suspend()
    return .null
  },
  "resumeTask": { arguments, driver in
    try driver.task(arguments).resume()
    return .null
  },
  "cancelTask": { arguments, driver in
    try driver.task(arguments).cancel()
    return .null
  },
  "progress": { arguments, driver in try driver.task(arguments).progress.json },
  "typedMetrics": { arguments, driver in
    try driver.task(arguments).metrics.map { metrics -> JSON in
      let entries = metrics.transactionMetrics.map { entry in
        Dictionary(uniqueKeysWithValues: Mirror(reflecting: entry).children.map { ($0.label ?? "", plain($0.value)) })
      }
      return ["id": metrics.id, "outcome": metrics.outcome, "redirectCount": metrics.redirectCount, "entries": entries]
    }.json
  },
]

private func plain(_ value: Any) -> JSON {
  (value as? any JSONConvertible)?.json ?? (value as? UInt16).map { Int($0).json } ?? "\(value)".json
}

extension SessionTask.Progress: JSONConvertible {
  var json: JSON {
    ["sent": bytesSent, "toSend": bytesExpectedToSend, "received": bytesReceived, "toReceive": bytesExpectedToReceive]
  }
}

extension Driver {
  /// Returns the task that is the call's target, or a new one if the target is a session.
  func task(_ arguments: JSON) throws -> SessionTask {
    try (try? object(arguments.target, as: SessionTask.self))
      ?? object(arguments.target, as: Session.self).task(with: Request(arguments, driver: self))
  }
}
