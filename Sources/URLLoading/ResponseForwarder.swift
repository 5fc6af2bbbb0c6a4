import Foundation
import FoundationNetworking
import SallyportClient

/// Hands one task's response to Foundation.
struct ResponseForwarder {
  /// Foundation's side of the task. Its objects are used only on the task's queue.
  private struct Receiver: @unchecked Sendable {
    let adapter: URLProtocol
    let internals: TaskInternals

    /// Runs a callback on the task's queue. It returns when the app's delegate has caught up, which applies
    /// back-pressure to the server.
    func notify(_ callback: @escaping @Sendable (any URLProtocolClient, URLProtocol) -> Void) async {
      await withCheckedContinuation { done in
        internals.queue.async {
          // Foundation ends a cancelled task itself, and traps on any later callback for it.
          guard let client = adapter.client, [.running, .suspended].contains(adapter.task?.state) else {
            return done.resume()
          }
          callback(client, adapter)
          if internals.takesChunks {
            internals.session.delegateQueue.addOperation { done.resume() }
          } else {
            done.resume()
          }
        }
      }
    }
  }

  let sessionTask: SessionTask

  init(_ sessionTask: SessionTask, to adapter: URLProtocol, _ internals: TaskInternals) {
    self.sessionTask = sessionTask
    let receiver = Receiver(adapter: adapter, internals: internals)
    let url = adapter.request.url
    Task {
      do {
        let response = try await sessionTask.response()
        // Foundation's own cache would put the body on disk in the clear.
        await receiver.notify { $0.urlProtocol($1, didReceive: response.bridged, cacheStoragePolicy: .notAllowed) }
        if receiver.internals.takesChunks {
          for try await chunk in sessionTask { await receiver.notify { $0.urlProtocol($1, didLoad: chunk) } }
        } else {
          // A completion handler gets only the last piece that was loaded.
          let (body, _) = try await sessionTask.data()
          await receiver.notify { $0.urlProtocol($1, didLoad: body) }
        }
        await receiver.notify { $0.urlProtocolDidFinishLoading($1) }
      } catch {
        let failure = (error as? ClientError).map { URLError($0, at: url) } ?? error
        await receiver.notify { $0.urlProtocol($1, didFailWithError: failure) }
      }
    }
  }
}
