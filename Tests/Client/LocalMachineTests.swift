import FoundationEssentials
import SallyportPolicy
import SallyportSecureStore
import TestSupport
import Testing

@testable import SallyportClient

@Suite struct LocalMachineTests {
  @Test(arguments: [
    ("VERSION_ID=\"22.04\"\nID=ubuntu\nID_LIKE=debian", DeviceClaims(osId: "ubuntu", osVersion: "22.04")),
    ("ID='Arch'\nBUILD_ID=rolling", DeviceClaims(osId: "arch", osVersion: nil)),
    ("ID=\"a b\"\nVERSION_ID=", DeviceClaims(osId: "linux", osVersion: nil)),
  ])
  func theSystemIsReadFromOSRelease(text: String, expected: DeviceClaims) {
    #expect(DeviceClaims(OSRelease(text: text), debugger: false) == expected)
  }

  @Test func aTracerOfAnyThreadCounts() throws {
    let scratch = try Scratch()
    try scratch.run(
      #"mkdir -p p/task/1 p/task/2 p/task/3 && printf 'Name:\tTracerPid: 1\377\nTracerPid:\t0\n' >p/task/1/status"#)
    #expect(!LocalMachine.isTraced(process: scratch.path("p")))
    try scratch.run(#"printf 'Name:\t\377\nTracerPid:\t40\n' >p/task/3/status"#)
    #expect(LocalMachine.isTraced(process: scratch.path("p")))
  }

  @Test func aFlagIsSeenByOthersUntilItIsLowered() throws {
    let scratch = try Scratch()
    try scratch.run("mkdir store")
    let watcher = try StoreFlag(.debuggerIsAttached, ofStoreAt: scratch.path("store"))
    let owner = try StoreFlag(.debuggerIsAttached, ofStoreAt: scratch.path("store"))
    owner.set(isRaised: true)
    #expect(watcher.isRaisedByAnother && !owner.isRaisedByAnother)
    owner.set(isRaised: false)
    #expect(!watcher.isRaisedByAnother)
  }
}
