package import SallyportPolicy

/// Looks at the machine that a device runs on, for the compliance rules.
package protocol MachineInspector: AnyObject {
  /// Whether `claims()` also tells the device's other processes of a debugger on this one. They go on counting it until
  /// the next `claims()`, or until this is false.
  var sharesDebugger: Bool { get set }

  /// Returns the machine's present state.
  func claims() -> DeviceClaims
}
