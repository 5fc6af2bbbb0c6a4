extension String {
  /// Without a byte order mark, however the lines end. Empty lines are kept, so that a position gives a line's number.
  var lines: [Substring] {
    trimmingPrefix("\u{FEFF}").split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
  }
}
