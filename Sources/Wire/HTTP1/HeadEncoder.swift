extension RequestHead {
  /// Writes the head as HTTP/1.1, in absolute-form for a proxy, and returns the framing that its body needs.
  package func encode(forProxy: Bool = false, into output: inout ByteQueue) -> Framing {
    output.append(methodName)
    output.append(" ")
    if forProxy, let scheme {
      output.append(text: scheme.rawValue)
      output.append("://")
      output.append(authority)
    }
    if !(forProxy && path.equals("*")) { output.append(method == .connect ? authority : path) }
    output.append(" HTTP/1.1\r\nHost: ")
    output.append(authority)
    output.append("\r\n")
    fields.encode(into: &output)

    var framing = Framing.length(0)
    if let upgrade { output.appendUpgrade(to: upgrade) }
    if method != .connect {
      framing = fields.framing(length: contentLength, hasBody: hasBody, canChunk: true)
      // Servers answer 411 to these methods without a length, which HTTP/2 lets a client leave out.
      let needsLength = method == .post || method == .put || method == .patch
      if hasBody || contentLength != nil || needsLength { output.append(declaring: framing) }
    }
    if acceptsTrailers { output.append("TE: trailers\r\nConnection: TE\r\n") }
    output.append("\r\n")
    return framing
  }
}

extension ResponseHead {
  /// Writes the head for a client that asked with `method` and `options`, and returns the framing that its body needs.
  /// If only a close can end the body, it clears `options.keepsAlive`.
  package func encode(answering method: Method, options: inout ConnectionOptions, into output: inout ByteQueue)
    -> Framing
  {
    output.append("HTTP/1.1 ")
    output.append(number: status)
    output.append(" ")
    if reasonRange.isEmpty { output.append(Self.standardReason(for: status)) } else { output.append(reason) }
    output.append("\r\n")
    fields.encode(into: &output)
    defer { output.append("\r\n") }

    if isInterim { return .length(0) }
    if opensTunnel(for: method) {
      if let upgrade { output.appendUpgrade(to: upgrade) }
      options.keepsAlive = false
      return .untilClose
    }
    var framing = Framing.length(0)
    if forbidsBody(for: method) {
      if let contentLength { output.append(declaring: .length(contentLength)) }
    } else {
      framing = fields.framing(length: contentLength, hasBody: hasBody, canChunk: !options.isHTTP10)
      output.append(declaring: framing)
    }
    if framing == .untilClose { options.keepsAlive = false }
    if !options.keepsAlive {
      output.append("Connection: close\r\n")
    } else if options.isHTTP10 {
      output.append("Connection: keep-alive\r\n")
    }
    return framing
  }
}

extension Fields {
  /// Writes the last chunk of a body, with these as its trailers.
  package func encodeAsLastChunk(into output: inout ByteQueue) {
    output.append("0\r\n")
    encode(into: &output)
    output.append("\r\n")
  }

  fileprivate func encode(into output: inout ByteQueue) {
    let text = all.text
    for field in all {
      let name = text.extracting(field.name)
      if hasLowercasedNames { output.append(canonicalizing: name) } else { output.append(name) }
      output.append(": ")
      output.append(text.extracting(field.value))
      output.append("\r\n")
    }
  }

  /// Chooses the framing of a body. Announced trailers need chunks, even where HTTP/2 gave a length beside them.
  fileprivate func framing(length: Int?, hasBody: Bool, canChunk: Bool) -> Framing {
    guard hasBody else { return .length(0) }
    if let length, !(canChunk && contains(.trailer)) { return .length(length) }
    return canChunk ? .chunked : .untilClose
  }
}

extension ByteQueue {
  fileprivate mutating func append(declaring framing: Framing) {
    switch framing {
    case .length(let length):
      append("Content-Length: ")
      append(number: length)
      append("\r\n")
    case .chunked: append("Transfer-Encoding: chunked\r\n")
    case .untilClose: break
    }
  }

  fileprivate mutating func appendUpgrade(to name: String) {
    append("Connection: Upgrade\r\nUpgrade: ")
    append(text: name)
    append("\r\n")
  }
}
