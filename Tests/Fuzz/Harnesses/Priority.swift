import SallyportWire

/// Checks the value of a `Priority` header or a PRIORITY_UPDATE frame.
func checkPriority(_ input: [UInt8]) throws {
  guard let priority = Priority(parsing: input) else { return }
  try require(Priority.urgencies.contains(priority.urgency), "an urgency is in range")
  try require(Priority(parsing: priority.headerValue.utf8) == priority, "a priority reads as it was written")
  guard input.contains(where: { $0 != .space }) else { return }
  try require(Priority(parsing: input + ", u=6".utf8)?.urgency == 6, "the last urgency counts")
}
