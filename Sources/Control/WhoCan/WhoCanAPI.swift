import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// `GET /api/v1/who-can`: the users who can reach a target now.
enum WhoCanAPI {
  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    guard let target = try request.parameter("target", RequestTarget.forms, parse: { RequestTarget($0) }) else {
      throw LocalRequestError(400, "Give a target, as in ?target=payroll.corp.example:443.")
    }
    let resource = target.scheme.map { _ in
      RequestedResource(method: request.parameter("method") ?? "GET", url: request.parameter("target") ?? "")
    }
    let snapshot = gateway.snapshot
    let cache = gateway.control.registryCache
    func survey(with keys: [AccessKey]) {
      gateway.runReport(respondingTo: request) {
        let question = TargetQuestion(target, resource: resource, under: snapshot.policy)
        var survey = WhoCanSurvey(of: question, under: snapshot, cache: cache)
        return survey.run(unusedKeys: keys).json
      }
    }
    guard let registryWriter = gateway.control.registryWriter else { return survey(with: []) }
    registryWriter.catchUp(for: request.loop) {
      registryWriter.read(for: request.loop, from: request.requester) { registry in
        try registry.unusedAccessKeys(atUnixTime: Instant.unixTime)
      } completion: { result in
        request.catchingErrors { () throws(LocalRequestError) in survey(with: try result.get()) }
      }
    }
  }
}
