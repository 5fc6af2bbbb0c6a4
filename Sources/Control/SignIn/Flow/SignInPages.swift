import SallyportConfiguration
import SallyportProxy
import SallyportWire

/// The addresses under /portal at which a browser begins and ends a sign-in.
enum SignInPages {
  private enum Step: String {
    case portal = "sign-in"
    case device = "login"
    case console
    case visit
    case callback
  }

  /// Serves the request if it is for one of these addresses, and returns whether it is.
  static func serve(_ request: LocalRequest, from session: DeviceSession) -> Bool {
    guard request.segments.count == 2, request.segments[0] == "portal", let step = Step(rawValue: request.segments[1])
    else { return false }
    do throws(LocalRequestError) {
      // The command would otherwise wait until its timeout.
      if step == .device, session.snapshot.configuration.directory?.oidc == nil {
        request.redirect(to: try LoopbackClient(request).url(error: LocalRequestError.noProvider.message))
        return true
      }
      let flow = try SignInFlow(request, from: session)
      guard request.method == .get else {
        throw LocalRequestError(405, "This path takes GET.", header: ("Allow", "GET"))
      }
      switch step {
      case .portal: flow.begin(for: .portal(isFresh: request.parameter("fresh") == "1"))
      case .device: flow.begin(for: .device(try LoopbackClient(request)))
      case .console:
        _ = try session.snapshot.configuration.consoleSignIn()
        flow.begin(for: .console(challenge: try request.challenge()))
      case .visit:
        guard let visit = request.parameter("request").flatMap({ VisitRequest(sealed: $0, keys: session.signingKeys) })
        else {
          throw LocalRequestError(400, "This sign-in did not begin at a published server. Open the server again.")
        }
        flow.begin(for: .visit(visit))
      case .callback: flow.finish()
      }
    } catch {
      request.respond(failedSignIn: error.message, status: error.status, headers: error.header.map { [$0] } ?? [])
    }
    return true
  }
}

extension LocalRequest {
  /// Responds with a page that says why a sign-in has failed, with a link at which to begin another.
  func respond(
    failedSignIn message: String, status: Int, retryingAt url: String? = nil,
    headers: [(name: StaticString, value: String)] = []
  ) {
    let link: HTML? = url.map { "<p class=\"actions\"><a class=\"button\" href=\"\($0)\">Try again</a></p>" }
    let page: HTML = "<section class=\"bad\"><p>\(message)</p>\(link)</section>"
    respond(page: page, title: "Sign-in failed", status: status, headers: headers)
  }
}
