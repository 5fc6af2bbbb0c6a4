import TestSupport

/// A function that gives any bytes to a parser, and throws if the result lacks a property that the product relies on.
typealias Harness = ([UInt8]) throws -> Void

/// The targets that `make fuzz` runs. Each has its seeds in `Corpus/NAME.txt`.
enum FuzzTarget: String, CaseIterable {
  case http1, hello, host, proxy, cookie, cache, store, scim, path, capsule, scep, socks, broker

  func makeHarness() throws -> Harness {
    switch self {
    case .http1:
      let http = HTTP1Harness()
      return choosing([
        "q": http.requests, "r": http.responses, "w": checkWebSocketFrames, "e": checkEvents, "p": checkPriority,
      ])
    case .hello:
      return choosing([
        "c": { try checkRecords($0, from: .client) }, "s": { try checkRecords($0, from: .server) },
        "C": checkClientHello, "S": checkServerHello, "p": checkPreface,
      ])
    case .host: return choosing(["h": checkHost, "p": checkPattern, "t": TargetHarness().check])
    case .proxy: return checkProxyHeader
    case .cookie: return choosing(["c": checkCookie, "d": checkDate])
    case .cache: return choosing(["c": checkCaching, "a": checkChallenges])
    case .store:
      let store = try StoreHarness()
      return choosing(["k": checkKeyRecord, "r": store.forgedRoot, "s": checkKeyState, "t": store.tampering])
    case .scim: return choosing(["f": checkSCIMFilter, "p": checkSCIMPath, "b": checkSCIMPatch])
    case .path: return PathHarness().check
    case .capsule: return choosing(["c": checkCapsules, "p": checkUDPPath])
    case .socks: return choosing(["g": checkSOCKSGreeting, "r": checkSOCKSRequest])
    case .broker: return choosing(["r": checkBrokerRequest, "p": checkPeerRequest, "a": checkBrokerReply])
    case .scep:
      let scep = try SCEPHarness()
      return choosing(["m": scep.message, "e": scep.envelope, "r": scep.request])
    }
  }

  /// Combines harnesses into one. An input's first byte names the harness that gets the rest.
  private func choosing(_ harnesses: KeyValuePairs<Unicode.Scalar, Harness>) -> Harness {
    { input in
      guard let first = input.first else { return }
      let chosen = harnesses.first { $0.key == Unicode.Scalar(first) } ?? harnesses[Int(first) % harnesses.count]
      try chosen.value(Array(input.dropFirst()))
    }
  }
}

struct BrokenProperty: Error, CustomStringConvertible {
  let description: String
}

func require(_ holds: Bool, _ property: StaticString, file: StaticString = #fileID, line: Int = #line) throws {
  guard holds else { throw BrokenProperty(description: "\(file):\(line): it is not true that \(property)") }
}

extension [UInt8] {
  var text: String { String(decoding: self, as: UTF8.self) }

  /// The offset at which each piece ends if the input arrives in pieces. The same input is always cut in the same way.
  var cuts: [Int] {
    var random = SeededGenerator(seed: reduce(count) { $0 + Int($1) })
    let longest = [1, 7, 100][random.number(0...2)]
    return Swift.sequence(first: 0) { $0 < count ? Swift.min(count, $0 + random.number(1...longest)) : nil }
      .dropFirst().map(\.self)
  }

  var pieces: [[UInt8]] {
    let ends = cuts
    return zip([0] + ends, ends).map { Array(self[$0..<$1]) }
  }
}
