import Glibc

/// A prompt on the controlling terminal, which leaves stdin and stdout to the command's data.
struct Prompt: ~Copyable {
  /// The terminal's original settings. They are static for the signal handler, which can take no argument.
  nonisolated(unsafe) private static var original: (terminal: Int32, settings: termios) = (-1, termios())

  private let terminal: Int32

  /// Opens the terminal. Fails if the process has no terminal.
  init?() {
    let opened = open("/dev/tty", O_RDWR | O_CLOEXEC)
    guard opened >= 0 else { return nil }
    terminal = opened
  }

  deinit { close(terminal) }

  /// Whether the process has a terminal to ask on.
  static var isAvailable: Bool {
    if Prompt() != nil { true } else { false }
  }

  /// Reads one line without echo, or returns nil if input ends first. Glibc's `getpass` would take Control-C as a part
  /// of it.
  func secret(_ question: String) -> [UInt8]? {
    var settings = termios()
    guard tcgetattr(terminal, &settings) == 0 else { return nil }
    Self.original = (terminal, settings)
    let signals = [SIGINT, SIGQUIT, SIGTERM]
    let handlers = signals.map {
      signal($0) { number in
        Prompt.restoreEcho()
        signal(number, SIG_DFL)
        raise(number)
      }
    }
    defer {
      Self.restoreEcho()
      for (number, handler) in zip(signals, handlers) { signal(number, handler) }
      _ = write("\n", to: terminal)
    }
    settings.c_lflag &= ~tcflag_t(ECHO)
    guard tcsetattr(terminal, TCSANOW, &settings) == 0, write(question, to: terminal) else { return nil }
    var line = [UInt8]()
    var byte = UInt8(0)
    while read(terminal, &byte, 1) == 1 {
      if byte == UInt8(ascii: "\n") { return line }
      line.append(byte)
    }
    return nil
  }

  private static func restoreEcho() {
    var settings = original.settings
    tcsetattr(original.terminal, TCSANOW, &settings)
  }
}
