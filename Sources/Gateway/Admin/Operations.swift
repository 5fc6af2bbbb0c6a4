/// `POST /api/v1/reload` and `upgrade`: as their signals, but with an answer when they are done.
enum Operations {
  static func reload(_ call: AdminCall, from gateway: Gateway) {
    gateway.reloader.reload { result in
      switch result {
      case .success(let report): call.answer(json: report)
      case .failure(let error): call.answer(422, error.description)
      }
    }
  }

  static func upgrade(_ call: AdminCall, from gateway: Gateway) {
    gateway.upgrade { result in
      switch result {
      case .success(let process): call.answer(json: ["pid": process])
      case .failure(let error): call.answer(409, error.description)
      }
    }
  }
}
