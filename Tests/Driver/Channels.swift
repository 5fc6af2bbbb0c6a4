import FoundationEssentials
import SallyportClient

let channelCommands: Commands = [
  "channel": { arguments, driver in
    driver.keep(try PushChannel(device: driver.object(arguments.target), name: arguments.name.string ?? "default"))
  },
  "channelStatus": { arguments, driver in
    let channel = try driver.object(arguments.target, as: PushChannel.self)
    return ["state": "\(channel.state)", "token": channel.token]
  },
  // An app's loop, which emits each event as `topic`. It is left after `count` events, or else when the sequence ends.
  // With `asks`, it handles a message until the test replies.
  "readChannel": { arguments, driver in
    let topic = try arguments.topic.text
    var count = 0
    for await event in try driver.object(arguments.target, as: PushChannel.self) {
      if case .message = event, arguments.asks.bool == true {
        _ = try await driver.ask(topic, event.json)
      } else {
        driver.emit(topic, event.json)
      }
      count += 1
      if count == arguments.count.int { break }
    }
    return count.json
  },
  "closeChannel": { arguments, driver in
    try await driver.object(arguments.target, as: PushChannel.self).close()
    return .null
  },
]

extension PushChannel.Event: JSONConvertible {
  var json: JSON {
    switch self {
    case .opened(let token, let host): ["opened": token, "host": host]
    case .message(let payload): ["message": payload]
    case .closed(let token): ["closed": token]
    case .error(let code, let description): ["error": code, "description": description]
    case .pingFailed(let reason): ["pingFailed": reason]
    }
  }
}
