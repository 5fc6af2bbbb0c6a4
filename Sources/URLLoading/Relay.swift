import Foundation
import FoundationNetworking
import SallyportClient

/// Hands one task's response to Foundation.
struct Relay {
  /// Foundation's objects are used only on the task's queue.
  private struct Receiver: @unchecked Sendable {
    let adapter: URLProtocol
    let internals: TaskInternals

    /// Returns when the app's delegate has caught up, which is what holds the server back.
    func tell(_ news: @escaping @Sendable (any URLProtocolClient, URLProtocol) -> Void) async {
      await withCheckedContinuation { done in
        internals.queue.async {
          // Foundation ends a cancelled task itself, and traps when it hears of it again.
          guard let client = adapter.client, [.running, .suspended].contains(adapter.task?.state) else {
            return done.resume()
          }
          news(client, adapter)
          if internals.takesChunks {
            internals.session.delegateQueue.addOperation { done.resume() }
          } else {
            done.resume()
          }
        }
      }
    }
  }

  let load: SessionTask

  init(_ load: SessionTask, to adapter: URLProtocol, _ internals: TaskInternals) {
    self.load = load
    let receiver = Receiver(adapter: adapter, internals: internals)
    let url = adapter.request.url
    Task {
      do {
        let response = try await load.response()
        // Foundation's own cache would put the body on disk in the clear.
        await receiver.tell { $0.urlProtocol($1, didReceive: response.bridged, cacheStoragePolicy: .notAllowed) }
        if receiver.internals.takesChunks {
          for try await chunk in load { await receiver.tell { $0.urlProtocol($1, didLoad: chunk) } }
        } else {
          // A completion handler gets only the last piece that was loaded.
          let (body, _) = try await load.data()
          await receiver.tell { $0.urlProtocol($1, didLoad: body) }
        }
        await receiver.tell { $0.urlProtocolDidFinishLoading($1) }
      } catch {
        let failure = (error as? ClientError).map { URLError($0, at: url) } ?? error
        await receiver.tell { $0.urlProtocol($1, didFailWithError: failure) }
      }
    }
  }
}
