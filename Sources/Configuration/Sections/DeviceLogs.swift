extension Configuration {
  /// The `registry.device_logs` section. Sizes are in bytes, and durations in seconds.
  package struct DeviceLogs: Equatable, Sendable {
    /// The most that a device keeps in its store, and so the size of the largest upload.
    package private(set) var size = 2 << 20
    /// The bound on one device's uploads together.
    package private(set) var perDevice = 8 << 20
    /// The bound on all uploads together.
    package private(set) var totalSize = 1 << 30
    package private(set) var retention = 30 * 86400
    /// The longest time for which detail may be turned on.
    package private(set) var maxDetail = 86400

    /// Makes the default settings.
    package init() {}
  }
}

extension Configuration.DeviceLogs {
  /// Reads the section. It is nil if it is absent or `off`.
  init?(setting: Setting?) throws(Diagnostic) {
    guard let setting else { return nil }
    self.init()
    if let isOn = try? setting.flag() {
      guard isOn else { return nil }
      return
    }
    let section = try setting.section(keys: ["size", "per_device", "total_size", "retention", "max_detail"])
    size = try section["size"]?.integer(in: (64 << 10)...(8 << 20), units: .bytes) ?? size
    perDevice = try section["per_device"]?.integer(in: size...(256 << 20), units: .bytes) ?? 4 * size
    // One device may take a quarter at most, so that it can't push out everybody else's uploads.
    totalSize = try section["total_size"]?.integer(in: (4 * perDevice)...(16 << 30), units: .bytes) ?? totalSize
    retention = try section["retention"]?.seconds() ?? retention
    maxDetail = try section["max_detail"]?.seconds() ?? maxDetail
  }
}
