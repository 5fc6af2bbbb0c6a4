import FoundationEssentials

/// The limits that Linux's control groups put on this process, in version 1 or 2. A container's limits are such.
package struct ControlGroup {
  private let root: String
  /// The lines of /proc/self/cgroup: the controllers of each hierarchy, and the process's path in it.
  private let memberships: [(controllers: [Substring], path: Substring)]

  /// Reads the process's membership. `root` stands for the root of the file system, for tests.
  package init(root: String = "") {
    self.root = root
    memberships = Self.lines(of: root + "/proc/self/cgroup").compactMap { line in
      let fields = line.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
      return fields.count == 3 ? (fields[1].split(separator: ","), fields[2]) : nil
    }
  }

  /// The most bytes that the process may use, or nil without a limit.
  package var memoryLimit: Int? {
    let files = folders(of: "memory").flatMap {
      ["\($0)/memory.max", "\($0)/memory.high", "\($0)/memory.limit_in_bytes"]
    }
    return files.compactMap { Self.numbers(in: $0).first }.min()
  }

  /// The CPU quota in cores, rounded up, or nil without one.
  package var cores: Int? {
    folders(of: "cpu").compactMap { folder in
      let quota = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].flatMap { Self.numbers(in: "\(folder)/\($0)") }
      return quota.count == 2 ? (quota[0] + quota[1] - 1) / quota[1] : nil
    }.min()
  }

  /// The folders of the process's group and of all groups above it, since each of their limits applies. In a container
  /// only the topmost may exist.
  private func folders(of controller: Substring) -> [String] {
    memberships.filter { $0.controllers.isEmpty || $0.controllers.contains(controller) }.flatMap { membership in
      let mount = root + "/sys/fs/cgroup" + (membership.controllers.isEmpty ? "" : "/\(controller)")
      let names = membership.path.split(separator: "/").map(String.init)
      return (0...names.count).map { ([mount] + names.prefix($0)).joined(separator: "/") }
    }
  }

  /// The positive numbers in a file. No limit is written as `max` or -1.
  private static func numbers(in file: String) -> [Int] {
    lines(of: file).flatMap { $0.split(separator: " ") }.compactMap { Int($0) }.filter { $0 > 0 }
  }

  private static func lines(of file: String) -> [Substring] {
    (try? String(contentsOfFile: file, encoding: .utf8))?.split(separator: "\n") ?? []
  }
}
