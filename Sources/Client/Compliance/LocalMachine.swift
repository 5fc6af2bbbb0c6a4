import FoundationEssentials
import Glibc
import SallyportDeviceCore
import SallyportPolicy
import SallyportSecureStore

/// The machine that this process runs on, as the compliance rules see it.
///
/// Each process of a device holds its key, so a debugger on one counts for all. They tell each other through a flag of the
/// store, and so all make the same claims.
final class LocalMachine: MachineInspector {
  private let directory: String
  /// This process's flag, which is kept only while it is raised.
  private var raisedFlag: StoreFlag?

  var sharesDebugger = false {
    didSet { if !sharesDebugger { raisedFlag = nil } }
  }

  init(storeAt directory: String) {
    self.directory = directory
  }

  func claims() -> DeviceClaims {
    let isTraced = Self.isTraced(process: "/proc/self")
    let flag = raisedFlag ?? (try? StoreFlag(.debuggerIsAttached, ofStoreAt: directory))
    let raises = isTraced && sharesDebugger
    flag?.set(isRaised: raises)
    raisedFlag = raises ? flag : nil
    return DeviceClaims(.local, debugger: isTraced || flag?.isRaisedByAnother == true)
  }

  /// Whether any thread of a process has a tracer, since a debugger can attach to a single one.
  /// - Parameter process: The process's folder in proc(5).
  static func isTraced(process: String) -> Bool {
    let threads = (try? FileManager.default.contentsOfDirectory(atPath: "\(process)/task")) ?? []
    return threads.contains { thread in
      // A thread may end meanwhile. Its name, which comes first, need not be UTF-8.
      guard let status = try? PlainFile("\(process)/task/\(thread)/status", flags: O_RDONLY).read(1024) else {
        return false
      }
      let key = "TracerPid:".utf8
      let line = status.split(separator: UInt8(ascii: "\n")).first { $0.starts(with: key) }
      return line?.contains { (UInt8(ascii: "1")...UInt8(ascii: "9")).contains($0) } == true
    }
  }
}

extension DeviceClaims {
  /// Takes the system from os-release(5), whose default for `ID` is linux. A value that no gateway would take counts as
  /// missing.
  init(_ release: OSRelease, debugger: Bool) {
    func word(_ key: String) -> String? {
      release[key].map { $0.lowercased() }.flatMap { Self.isWord($0) ? $0 : nil }
    }
    self.init(osId: word("ID") ?? "linux", osVersion: word("VERSION_ID"), debugger: debugger)
  }
}
