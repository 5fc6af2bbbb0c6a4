import SallyportPolicy

/// Whether a condition holds. The lesser of two is their conjunction, and the greater their disjunction.
enum Truth: Comparable {
  case no
  /// The gateway can't tell.
  case maybe
  case yes

  init(_ holds: Bool) {
    self = holds ? .yes : .no
  }

  var negated: Truth { self == .maybe ? .maybe : Truth(self == .no) }
}

/// One of Squid's named conditions, from all the `acl` lines that have its name.
struct ACL {
  /// What an ACL looks at.
  enum Subject {
    case domain, address, port
    /// The method or the scheme, of which the gateway can tell only whether it is CONNECT.
    case kind
    case user, group
    /// Other ACLs.
    case combination
    /// Where the client is, which a rule of the gateway can't ask.
    case source
    case time
    /// Nothing that matters, or something else that a rule can't ask.
    case other
  }

  /// A use of an ACL, by its position in the table.
  struct Term {
    let acl: Int
    var isNegated = false
  }

  let name: String
  let type: String
  var subject: Subject
  /// What it says of a request that none of the values below matches. It is `maybe` if a value can't be expressed.
  var fallback = Truth.no
  /// Whether Squid asks DNS to compare a name with addresses, or an address with names. `-n` turns that off.
  var usesDNS = Truth.yes

  var domains: [HostPattern: Truth] = [:]
  var addresses = AddressSet()
  var ports: [ClosedRange<UInt16>] = []
  var kinds: [Rule.Kind: Truth] = [:]
  /// The names of users or of groups.
  var names: [String: Truth] = [:]
  /// The lists of terms, one of which must hold as a whole.
  var alternatives: [[Term]] = []

  /// Whether a rule can ask what it asks.
  var isExpressible: Bool { fallback != .maybe && !kinds.values.contains(.maybe) }
}

/// A list of `allow` and `deny` lines, of which the first that matches decides.
struct SquidAccessList {
  struct Line {
    let isAllow: Bool
    var terms: [ACL.Term]
    let location: SquidDirective.Location
  }

  var lines: [Line] = []
  /// The answer if no line matches. Squid gives the opposite of the last line.
  var allowsOtherwise: Bool

  mutating func append(_ line: Line) {
    lines.append(line)
    allowsOtherwise = !line.isAllow
  }
}
