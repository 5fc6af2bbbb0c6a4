import SallyportConfiguration
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// Removes uploaded logs that are too old or too many, and frees their room. It is used on the main loop.
final class LogMaintenance {
  private static let requester = Requester.gateway("logs")

  private let registryWriter: RegistryWriter
  private let loop: EventLoop
  private var due = Instant.now
  /// The `total_size` that the uploads are known to fit. Each new upload keeps them within it.
  private var checkedTotal: Int?

  init(registryWriter: RegistryWriter, on loop: EventLoop) {
    self.registryWriter = registryWriter
    self.loop = loop
  }

  /// Starts a run if it is time to. Uploads that are left after logs were turned off go by the default settings.
  func runIfDue(under settings: Configuration.DeviceLogs?) {
    guard .now >= due else { return }
    due = .never
    runStep(under: settings ?? Configuration.DeviceLogs(), thenWaiting: .seconds(settings == nil ? 60 : 2))
  }

  /// Does one short job, and the next until nothing is left. Other jobs run in between.
  private func runStep(under settings: Configuration.DeviceLogs, thenWaiting pause: Interval) {
    let time = Instant.unixTime - settings.retention
    let total = settings.totalSize == checkedTotal ? nil : settings.totalSize
    func proceed(after result: Result<Bool, LocalRequestError>) {
      if case .success(true) = result { return runStep(under: settings, thenWaiting: pause) }
      due = .now + pause
    }
    registryWriter.read(for: loop, from: Self.requester) { registry in
      try !registry.surplusLogs(before: time, total: total).isEmpty
    } completion: { [self] hasSurplus in
      guard case .success(true) = hasSurplus else {
        if case .success = hasSurplus { checkedTotal = settings.totalSize }
        return registryWriter.read(
          for: loop, from: Self.requester, { try $0.freeRemovedLogParts() }, completion: proceed)
      }
      registryWriter.write(for: loop, from: Self.requester, priority: .freeingRoom) { transaction in
        try transaction.remove(transaction.surplusLogs(before: time, total: total))
        return true
      } completion: {
        proceed(after: $0)
      }
    }
  }
}
