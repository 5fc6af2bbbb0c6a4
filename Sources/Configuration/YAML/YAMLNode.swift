/// A value in a YAML document, with aliases and merge keys resolved. Scalars stay text: the key decides their type,
/// so `"443"` is a port and a group may be called `no`.
struct YAMLNode {
  enum Content {
    case null
    case scalar(String)
    case sequence([YAMLNode])
    case mapping([Entry])
  }

  struct Entry {
    let key: String
    let line: Int
    let value: YAMLNode
  }

  let content: Content
  let line: Int
  /// Whether a scalar was in quotes. It matters only where no key decides the type, as in an app's own settings.
  var isQuoted = false
}
