/// What a write is for, which decides how much of the reserve it may use when the disk is full.
package enum WritePriority: Sendable {
  /// It may use none.
  case ordinary
  /// It removes messages or channels, and may use half.
  case freeingRoom
  /// It takes away somebody's access, and may use all.
  case shuttingOut
}
