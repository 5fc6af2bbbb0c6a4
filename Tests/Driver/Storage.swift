import FoundationEssentials
import SallyportClient
import SallyportSecureStore

let storageCommands: Commands = [
  "allCookies": { arguments, driver in
    try driver.object(arguments.target, as: Session.self).cookies?.allCookies().map { "\($0.name)=\($0.value)" }.json
      ?? .null
  },
  "setCookie": { arguments, driver in
    try driver.object(arguments.target, as: Session.self).cookies?
      .setCookie(Cookie(name: arguments.name.text, value: arguments.value.text, domain: arguments.domain.text))
    return .null
  },
  "removeAllCookies": { arguments, driver in
    try driver.object(arguments.target, as: Session.self).cookies?.removeAllCookies()
    return .null
  },
  "removeCachedResponses": { arguments, driver in
    try await driver.object(arguments.target, as: Session.self).removeCachedResponses()
    return .null
  },
  "storedFile": { arguments, driver in
    try driver.object(arguments.target, as: Device.self).store.contents(ofFile: arguments.path.text).json
  },
]
