import FoundationEssentials
import SallyportTransport
import TestSupport
import Testing

@Suite struct ControlGroupTests {
  private func limits(membership: String, _ files: [String: String]) throws -> [Int?] {
    let scratch = try Scratch()
    let all = files.map { ("sys/fs/cgroup/\($0)", $1) } + [("proc/self/cgroup", membership)]
    for (name, text) in all {
      let folder = URL(filePath: scratch.path(name)).deletingLastPathComponent()
      try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
      try scratch.write(name, text + "\n")
    }
    let group = ControlGroup(root: scratch.folder)
    return withExtendedLifetime(scratch) { [group.cores, group.memoryLimit] }
  }

  @Test func aContainerOnVersion2() throws {
    #expect(try limits(membership: "0::/", ["cpu.max": "150000 100000", "memory.max": "536870912"]) == [2, 512 << 20])
  }

  @Test func aServiceHasTheLowestLimitsOfItsSlices() throws {
    let files = [
      "system.slice/cpu.max": "50000 100000", "system.slice/sallyport.service/cpu.max": "max 100000",
      "system.slice/memory.max": "2147483648", "system.slice/sallyport.service/memory.max": "max",
      "system.slice/sallyport.service/memory.high": "1073741824",
    ]
    #expect(try limits(membership: "0::/system.slice/sallyport.service", files) == [1, 1 << 30])
  }

  @Test func aContainerOnVersion1SeesOnlyItsOwnFolder() throws {
    let files = [
      "cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "838860800",
    ]
    #expect(try limits(membership: "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/", files) == [4, 800 << 20])
  }

  @Test func noLimit() throws {
    let files = ["cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000", "memory.max": "max"]
    #expect(try limits(membership: "1:cpu:/\n0::/", files) == [nil, nil])
  }
}
