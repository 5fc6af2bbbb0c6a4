public import FoundationEssentials
import SallyportDeviceProtocol

/// A service that an app provides to the other apps on its machine.
public struct LocalService: Sendable, Hashable {
  /// The service's id.
  public let id: String
  /// The version of the service, if it has versions.
  public let version: String?
  /// The id of the app that provides it.
  public let app: String

  /// Names a service of an app.
  public init(id: String, version: String? = nil, app: String) {
    self.id = id
    self.version = version
    self.app = app
  }

  var service: LocalAppsView.Service { LocalAppsView.Service(id: id, version: version) }
}

/// A request that another app has sent to a service of this one.
public struct ServiceRequest: Sendable, Equatable {
  /// The id of the app that sent it, from that app's certificate.
  public let app: String
  /// What the service is to do. Its meaning is the service's own.
  public let method: String
  /// The request's data, in whatever form the service has defined.
  public let parameters: Data
  /// The paths of the request's files in this app's store, each ending in the sender's name for the file. They are removed
  /// once the request is answered, so move those that are to stay.
  public let files: [String]

  /// The sender's names for the files, in the order of `files`. They are the other app's text, and hold no slash.
  public var fileNames: [String] {
    // By bytes, since a slash and a combining mark after it are one character.
    files.map { String(decoding: $0.utf8.split(separator: UInt8(ascii: "/")).last ?? $0.utf8[...], as: UTF8.self) }
  }

  /// Makes a request, such as for a test of a handler.
  public init(app: String, method: String, parameters: Data = Data(), files: [String] = []) {
    self.app = app
    self.method = method
    self.parameters = parameters
    self.files = files
  }
}

/// A service's answer to a request.
public struct ServiceResponse: Sendable, Equatable {
  /// The answer's data, of up to 1 MiB.
  public var parameters: Data
  /// The paths of up to 256 files: for the provider in its own store, and for the caller in the caller's.
  public var files: [String]

  /// Makes an answer.
  public init(parameters: Data = Data(), files: [String] = []) {
    self.parameters = parameters
    self.files = files
  }
}

/// A failure that a service's handler throws for its caller to see. The caller learns nothing of any other error.
public struct ServiceError: Error, Sendable, Equatable {
  /// The kind of failure, for a program. Its values are the service's own.
  public let code: String
  /// A message for a person.
  public let message: String

  /// Makes an error. The caller gets the first 1,024 characters of each text.
  public init(code: String, message: String) {
    self.code = code
    self.message = message
  }
}
