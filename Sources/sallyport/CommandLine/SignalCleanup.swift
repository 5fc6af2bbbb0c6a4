import Glibc

/// The removal of half-written files when a signal ends the command.
enum SignalCleanup {
  /// The files to remove, as a null-terminated array of C strings, since a signal handler may not touch a Swift
  /// collection.
  private nonisolated(unsafe) static var paths: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?

  /// Whether the files are complete, so that a signal leaves them alone.
  private nonisolated(unsafe) static var areComplete = false

  /// Cancels the removal, once the files are complete.
  static func keepFiles() {
    areComplete = true
  }

  static func removeOnSignal(_ files: [String]) {
    let list = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>.allocate(capacity: files.count + 1)
    list.initialize(from: files.map { strdup($0) } + [nil], count: files.count + 1)
    paths = list
    areComplete = false
    // A write beyond `ulimit -f` then fails like any other.
    signal(SIGXFSZ, SIG_IGN)
    for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
      let earlier = signal(number) { number in
        var cursor = SignalCleanup.areComplete ? nil : SignalCleanup.paths
        while let path = cursor?.pointee {
          unlink(path)
          cursor = cursor?.successor()
        }
        signal(number, SIG_DFL)
        raise(number)
      }
      // Anything but the default is "ignore", as under nohup.
      if let earlier { signal(number, earlier) }
    }
  }
}
