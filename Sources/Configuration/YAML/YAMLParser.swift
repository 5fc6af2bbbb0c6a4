import CYAML

/// The wrapper around libyaml's parser, which yields its events as Swift values.
struct YAMLParser: ~Copyable {
  struct Event {
    enum Kind {
      /// A plain scalar is one without quotes or a tag, and only such a one can mean null or a merge.
      case scalar(String, isPlain: Bool)
      case alias(String)
      case sequenceStart, mappingStart, collectionEnd, streamEnd
    }

    let kind: Kind
    let line: Int
    var anchor: String?
    var tag: String?
  }

  // libyaml keeps pointers to both, so neither may move.
  private let parser: UnsafeMutablePointer<yaml_parser_t> = .allocate(capacity: 1)
  private let text: UnsafeMutableBufferPointer<UInt8>

  init(_ source: [UInt8]) {
    text = .allocate(capacity: source.count)
    _ = text.initialize(fromContentsOf: source)
    yaml_parser_initialize(parser)
    yaml_parser_set_input_string(parser, text.baseAddress, text.count)
  }

  deinit {
    yaml_parser_delete(parser)
    parser.deallocate()
    text.deallocate()
  }

  func next() throws(Diagnostic) -> Event {
    while true {
      var raw = yaml_event_t()
      guard yaml_parser_parse(parser, &raw) == 1 else { throw syntaxDiagnostic }
      defer { yaml_event_delete(&raw) }
      if let event = Event(raw) { return event }
    }
  }

  private var syntaxDiagnostic: Diagnostic {
    let state = parser.pointee
    let problem = state.problem.map { String(cString: $0) } ?? "out of memory"
    let context = state.context.map { String(cString: $0) }
    let line = state.problem_mark.line + 1
    let contextLine = state.context_mark.line + 1
    if state.error == YAML_READER_ERROR {
      let line = text.prefix(state.problem_offset).count { $0 == UInt8(ascii: "\n") } + 1
      return Diagnostic(line: line, problem: "this is not UTF-8 text (\(problem))", fix: "save the file as UTF-8")
    }
    if context == "while scanning an alias" {
      return Diagnostic(line: line, problem: "YAML reads a value that starts with * as an alias", fix: Self.wildcardFix)
    }
    if problem == "found character that cannot start any token" {
      return Diagnostic(
        line: line, problem: "YAML can't start a key or a value with a tab, a backtick, @ or %",
        fix: "indent with spaces, not tabs, remove a Markdown fence, and put such a value in quotes")
    }
    let place = context.map { " \($0)" + (contextLine == line ? "" : " that starts on line \(contextLine)") } ?? ""
    return Diagnostic(
      line: line, problem: "this is not valid YAML: \(problem)\(place)",
      fix: #"here and above, use plain spaces, close brackets and quotes, and quote a value such as "[::1]:8443""#)
  }

  static let wildcardFix = #"put a wildcard in quotes, as in "*.corp.example" or "*""#
}

extension YAMLParser.Event {
  /// Converts one of libyaml's events. Fails for the start of the stream and the bounds of a document.
  fileprivate init?(_ event: yaml_event_t) {
    func string(_ text: UnsafeMutablePointer<UInt8>?) -> String? { text.map { String(cString: $0) } }

    line = event.start_mark.line + 1
    switch event.type {
    case YAML_SCALAR_EVENT:
      let scalar = event.data.scalar
      let text = String(decoding: UnsafeBufferPointer(start: scalar.value, count: scalar.length), as: UTF8.self)
      kind = .scalar(text, isPlain: scalar.style == YAML_PLAIN_SCALAR_STYLE && scalar.tag == nil)
      anchor = string(scalar.anchor)
      tag = string(scalar.tag)
    case YAML_SEQUENCE_START_EVENT:
      kind = .sequenceStart
      anchor = string(event.data.sequence_start.anchor)
      tag = string(event.data.sequence_start.tag)
    case YAML_MAPPING_START_EVENT:
      kind = .mappingStart
      anchor = string(event.data.mapping_start.anchor)
      tag = string(event.data.mapping_start.tag)
    case YAML_ALIAS_EVENT: kind = .alias(string(event.data.alias.anchor) ?? "")
    case YAML_SEQUENCE_END_EVENT, YAML_MAPPING_END_EVENT: kind = .collectionEnd
    case YAML_STREAM_END_EVENT, YAML_NO_EVENT: kind = .streamEnd
    default: return nil
    }
  }
}
