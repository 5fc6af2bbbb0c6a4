/// A value in an app's configuration, which the gateway only passes on.
package enum AppSetting: Equatable, Sendable {
  case null
  case flag(Bool)
  case integer(Int)
  case number(Double)
  case text(String)
  case list([AppSetting])
  case section([String: AppSetting])

  /// Returns this setting with `other` laid over it. Sections are merged key by key, and anything else is replaced.
  package func overlaid(with other: AppSetting) -> AppSetting {
    guard case .section(let mine) = self, case .section(let theirs) = other else { return other }
    return .section(mine.merging(theirs) { $0.overlaid(with: $1) })
  }
}

extension AppSetting: Codable {
  package init(from decoder: any Decoder) throws {
    let value = try decoder.singleValueContainer()
    if value.decodeNil() {
      self = .null
    } else if let flag = try? value.decode(Bool.self) {
      self = .flag(flag)
    } else if let integer = try? value.decode(Int.self) {
      self = .integer(integer)
    } else if let number = try? value.decode(Double.self) {
      self = .number(number)
    } else if let text = try? value.decode(String.self) {
      self = .text(text)
    } else if let list = try? value.decode([AppSetting].self) {
      self = .list(list)
    } else {
      self = .section(try value.decode([String: AppSetting].self))
    }
  }

  package func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    switch self {
    case .null: try container.encodeNil()
    case .flag(let value): try container.encode(value)
    case .integer(let value): try container.encode(value)
    case .number(let value): try container.encode(value)
    case .text(let value): try container.encode(value)
    case .list(let values): try container.encode(values)
    case .section(let values): try container.encode(values)
    }
  }
}
