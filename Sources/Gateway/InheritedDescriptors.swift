import Glibc
import SallyportConfiguration

/// The descriptors that an upgrade passes from one process to the next, named in the environment. Releases on both
/// sides of an upgrade read this, so its form is fixed.
struct InheritedDescriptors {
  private static let listenersVariable = "SALLYPORT_LISTENERS"
  private static let predecessorsVariable = "SALLYPORT_PREDECESSORS"

  /// The listening sockets.
  var listeners: [Int32]
  /// A socket to each earlier process that still drains. The first byte sent on it says that the new process serves,
  /// and each later one that the configuration has changed.
  var predecessors: [Int32]

  static func fromEnvironment() -> InheritedDescriptors {
    func descriptors(_ variable: String) -> [Int32] {
      let numbers = (environmentValue(variable) ?? "").split(separator: ",").compactMap { Int32($0) }
      return numbers.filter { $0 > STDERR_FILENO && fcntl($0, F_SETFD, FD_CLOEXEC) == 0 }
    }
    return InheritedDescriptors(
      listeners: descriptors(listenersVariable), predecessors: descriptors(predecessorsVariable))
  }

  var variables: [String: String] {
    [Self.listenersVariable: listeners, Self.predecessorsVariable: predecessors]
      .mapValues { $0.map(String.init).joined(separator: ",") }
  }

  /// Makes earlier processes read the configuration, so that a revocation reaches the tunnels that they still carry.
  mutating func signalPredecessors() {
    predecessors.removeAll { descriptor in
      let isGone = send(descriptor, "!", 1, Int32(MSG_NOSIGNAL | MSG_DONTWAIT)) < 0 && errno != EAGAIN
      if isGone { close(descriptor) }
      return isGone
    }
  }
}
