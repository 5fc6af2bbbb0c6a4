import Foundation
import FoundationNetworking
import SallyportClient
import Synchronization

final class Delegate: NSObject, URLSessionDataDelegate, URLSessionDownloadDelegate {
  private let scenario: String
  private let file: URL
  private let body: Mutex<Data> = Mutex(Data())

  init(scenario: String, file: URL) {
    self.scenario = scenario
    self.file = file
  }

  func urlSession(_: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
    let isFirst = body.withLock { body in
      defer { body += data }
      return body.isEmpty
    }
    guard isFirst else { return }
    if scenario == "cancel" { dataTask.cancel() }
    if scenario == "suspend" {
      dataTask.suspend()
      dataTask.resume()
    }
    FileHandle.standardOutput.write(Data("first chunk\n".utf8))
  }

  /// Answers every challenge, to show that none arrives. Foundation would send this answer around the gateway.
  func urlSession(
    _: URLSession, task: URLSessionTask, didReceive challenge: URLAuthenticationChallenge,
    completionHandler: @escaping (URLSession.AuthChallengeDisposition, URLCredential?) -> Void
  ) {
    completionHandler(.useCredential, URLCredential(user: "erin", password: "leaked", persistence: .none))
  }

  func urlSession(_: URLSession, task: URLSessionTask, needNewBodyStream reply: @escaping (InputStream?) -> Void) {
    reply(InputStream(url: file))
  }

  func urlSession(_: URLSession, downloadTask: URLSessionDownloadTask, didFinishDownloadingTo location: URL) {}

  func urlSession(_: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
    finish(body.withLock { $0 }, task.response, error)
  }
}

func finish(with result: (Data, URLResponse)) {
  finish(result.0, result.1, nil)
}

/// Prints the outcome as the last line, and exits.
func finish(_ body: Data?, _ response: URLResponse?, _ error: (any Error)?) {
  let response = response as? HTTPURLResponse
  let error = error as? URLError
  let outcome: [String: Any?] = [
    "body": body?.base64EncodedString(), "status": response?.statusCode, "url": response?.url?.absoluteString,
    "headers": response?.allHeaderFields as? [String: String], "error": error?.code.rawValue,
    "description": error?.localizedDescription,
    "cause": (error?.userInfo[NSUnderlyingErrorKey] as? ClientError)?.code.rawValue,
  ]
  FileHandle.standardOutput.write(try! JSONSerialization.data(withJSONObject: outcome.compactMapValues(\.self)))
  _exit(0)
}
