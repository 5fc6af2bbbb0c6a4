import Glibc

/// Removes files that are only half written when a signal ends the command.
enum Interruption {
  /// C strings in an array that a null ends, since a signal handler may not touch a Swift collection.
  private nonisolated(unsafe) static var paths: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?

  /// For when the files are whole.
  static func keepFiles() {
    paths?.pointee = nil
  }

  static func removeOnSignal(_ files: [String]) {
    let list = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>.allocate(capacity: files.count + 1)
    list.initialize(from: files.map { strdup($0) } + [nil], count: files.count + 1)
    paths = list
    // A write beyond `ulimit -f` then fails like any other.
    signal(SIGXFSZ, SIG_IGN)
    for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
      let earlier = signal(number) { number in
        var cursor = Interruption.paths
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
