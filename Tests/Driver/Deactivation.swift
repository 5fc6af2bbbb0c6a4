import SallyportClient
import SallyportSecureStore

let deactivationCommands: Commands = [
  "isActivated": { arguments, _ in
    Device.isActivated(store: try arguments.store.text).json
  },
  "deactivate": { arguments, driver in
    try await driver.object(arguments.target, as: Device.self).deactivate()
    return .null
  },
  "wipeStore": { arguments, driver in
    try driver.object(arguments.target, as: Device.self).store.wipe()
    return .null
  },
]
