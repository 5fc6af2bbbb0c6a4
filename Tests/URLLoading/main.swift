// An app that knows only URLSession, for test_client_url_loading.py.
// Usage: URLSessionApp GATEWAY GATEWAY_CA TOKEN SCENARIO URL [FILE]

import Foundation
import FoundationNetworking
import SallyportClient
import SallyportURLLoading

let arguments = CommandLine.arguments
let scenario = arguments[4]
let url = URL(string: arguments[5])!

var settings = SessionConfiguration()
settings.plainHTTPHosts = ["127.0.0.1"]
settings.challengeHandler = { $0.realm == "known" ? .use(user: "erin", password: "secret") : .refuseMethod }
if scenario != "no-session" {
  GatewayURLProtocol.session = Session(
    gateway: try Gateway(URL(string: arguments[1])!, trust: Trust(contentsOfFile: arguments[2])),
    credential: .token(arguments[3]), configuration: settings)
}

let configuration: URLSessionConfiguration = .ephemeral
configuration.protocolClasses =
  [GatewayURLProtocol.self] + (scenario == "data-url" ? configuration.protocolClasses ?? [] : [])
configuration.httpAdditionalHeaders = ["X-From-Session": "session", "X-From-Both": "session"]
if scenario == "impatient" { configuration.timeoutIntervalForRequest = 0.2 }
var request = URLRequest(url: url)
request.setValue("request", forHTTPHeaderField: "X-From-Both")
if arguments.count > 6 { request.httpMethod = "PUT" }

let file = URL(filePath: arguments.last!)
let delegate = Delegate(scenario: scenario, file: file)
let plain = URLSession(configuration: configuration)
let delegating = URLSession(configuration: configuration, delegate: delegate, delegateQueue: nil)

do {
  switch scenario {
  case "shared", "shared-too-late":
    if scenario == "shared-too-late" { _ = URLSession.shared }
    try GatewayURLProtocol.takeOverSharedSession()
    finish(with: try await URLSession.shared.data(for: request))
  case "handler": delegating.dataTask(with: request) { finish($0, $1, $2) }.resume()
  case "delegate", "cancel", "suspend": delegating.dataTask(with: request).resume()
  case "high", "low":
    let task = delegating.dataTask(with: request)
    task.priority = scenario == "high" ? URLSessionTask.highPriority : URLSessionTask.lowPriority
    task.resume()
  case "body":
    request.httpBody = try Data(contentsOf: file)
    finish(with: try await plain.data(for: request))
  case "body-stream":
    request.httpBodyStream = InputStream(url: file)
    finish(with: try await plain.data(for: request))
  case "upload-data": finish(with: try await plain.upload(for: request, from: Data(contentsOf: file)))
  case "upload-file": finish(with: try await plain.upload(for: request, fromFile: file))
  case "upload-streamed": delegating.uploadTask(withStreamedRequest: request).resume()
  case "download": delegating.downloadTask(with: request).resume()
  case "websocket": delegating.webSocketTask(with: request).resume()
  case "crowd":
    let tasks = (0..<200).map { [request] _ in Task { try await plain.data(for: request).0 } }
    for (number, task) in tasks.enumerated() where !number.isMultiple(of: 2) {
      DispatchQueue.global().asyncAfter(deadline: .now() + .milliseconds(number / 4)) { task.cancel() }
    }
    var bodies = Data()
    for (number, task) in tasks.enumerated() {
      if number.isMultiple(of: 2) { bodies += try await task.value } else { _ = await task.result }
    }
    finish(bodies, nil, nil)
  default: finish(with: try await plain.data(for: request))
  }
  try await Task.sleep(for: .seconds(60))
} catch {
  finish(nil, nil, error)
}
