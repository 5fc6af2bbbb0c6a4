import SallyportPolicy
import TestSupport
import Testing

@testable import SallyportConfiguration

@Suite struct AppSchemaTests {
  let fixture: ConfigurationFixture

  init() throws {
    fixture = try ConfigurationFixture()
  }

  /// An app whose schema is on line 4, and whose `config` starts on line 5.
  private func app(schema: String, config: String = "{}") -> String {
    "apps:\n  - id: mail\n    allow: everyone\n    schema: \(schema)\n    config: \(config)"
  }

  /// An app with the one setting `a`.
  private func app(a schema: String, value: String) -> String {
    app(schema: "{properties: {a: \(schema)}}", config: "{a: \(value)}")
  }

  @Test(arguments: [
    ("{type: string}", "1.10", "3", "a: 3 is not text; put it in quotes"),
    ("{type: integer}", "2.0", "2.5", "a: 2.5 is not a whole number; write a whole number"),
    ("{type: integer}", "7", "007", #"a: "007" is not a whole number; write 7 without quotes, since any other"#),
    ("{type: number}", "1.1", "1.10", #"a: "1.10" is not a number; write 1.1 without quotes"#),
    ("{type: boolean}", "True", "yes", #"a: "yes" is not true or false; write true or false"#),
    ("{type: boolean}", "false", "'false'", #"a: "false" is not true or false; write false without quotes"#),
    ("{type: [array, null]}", "~", "{}", "a: the set of keys is not a list or null"),
    ("{type: object}", "{}", "", "a: an empty value is not a set of keys"),
    ("{enum: [light, dark]}", "dark", "drak", #"a: "drak" is not an allowed value; did you mean "dark"?"#),
    ("{enum: [1, 1.10, [x]]}", "1.10", "1.1", #"a: 1.1 is not an allowed value; use one of 1, "1.10", ["x"]"#),
    ("{const: {x: 1, y: ~}}", "{y: ~, x: 1.0}", "{x: 1}", "a: the set of keys is not an allowed value"),
    ("{minimum: 1e3}", "1000", "999", "a: 999 is out of range; write a number that is at least 1000"),
    ("{maximum: 9007199254740992}", "text", "9007199254740993", "a: 9007199254740993 is out of range"),
    ("{exclusiveMinimum: 0.50}", "1", "0.5", "a: 0.5 is out of range; write a number that is more than 0.5"),
    ("{exclusiveMaximum: 1}", "0.5", "1", "a: 1 is out of range; write a number that is less than 1"),
    ("{minLength: 2}", "ab", "é", "a: the number of characters is 1; make it at least 2"),
    ("{maxLength: 1}", "é", "ab", "a: the number of characters is 2; make it at most 1"),
    ("{minItems: 1}", "[1]", "[]", "a: the number of items is 0"),
    ("{maxItems: 1}", "[1]", "[1, 2]", "a: the number of items is 2"),
    ("{minProperties: 1}", "{x: 1}", "{}", "a: the number of keys is 0"),
    ("{maxProperties: 0}", "{}", "{x: 1}", "a: the number of keys is 1"),
    ("{pattern: '^https:'}", "https://a", "http://a", #"a: "http://a" has the wrong form; write text that matches ^h"#),
    ("{uniqueItems: true}", "[1, '1']", "[1, 2, 1.0]", "a[2]: 1 is repeated"),
    ("{items: {required: [x]}}", "[{x: ~}]", "[{x: 1}, {}]", #"a[1]: the key "x" is missing"#),
    ("{additionalProperties: {type: string}}", "{x: y}", "{x: 1}", "a.x: 1 is not text"),
    ("{additionalProperties: false}", "{}", "{x: 1}", "a.x: the schema has no such key; remove it"),
    ("{items: false}", "[]", "[1]", "a[0]: the schema forbids 1 here"),
    ("{not: {const: root}}", "erin", "root", #"a: the schema forbids "root" here"#),
    ("{allOf: [{minimum: 1}, {maximum: 2}]}", "2", "3", "a: 3 is out of range"),
    ("{anyOf: [{type: string}, {type: integer, minimum: 1}]}", "x", "0", "a: 0 is out of range"),
    (
      "{oneOf: [{const: 1}, {const: 2}]}", "2", "3", "a: 3 fits none of the schema's alternatives; use 1, or use 2"
    ),
    ("{oneOf: [{minimum: 1}, {maximum: 2}]}", "3", "2", "a: 2 fits several alternatives"),
    ("{$ref: '#/properties/a/$defs/b~1%20c', $defs: {b/ c: {type: string}}}", "x", "1", "a: 1 is not text"),
    ("{type: array, items: {$ref: '#/properties/a'}}", "[[[]]]", "[[], [1]]", "a[1][0]: 1 is not a list"),
  ])
  func aKeywordTakesOneValueAndRefusesAnother(schema: String, good: String, bad: String, message: String) throws {
    _ = try fixture.load(app(a: schema, value: good))
    let refusal = try fixture.refusal(of: app(a: schema, value: bad))
    #expect(refusal.hasPrefix("test.yaml:5: apps.config.\(message)"), "\(refusal)")
  }

  @Test func aMisspeltKeyIsNamedWithItsLineBeforeTheMissingOne() throws {
    let schema = "{properties: {sync: {properties: {interval: {}}, required: [interval], additionalProperties: false}}}"
    let refusal = try fixture.refusal(of: app(schema: schema, config: "\n      sync:\n        intervall: 5"))
    #expect(
      refusal == #"test.yaml:7: apps.config.sync.intervall: the schema has no such key; did you mean "interval"?"#)
  }

  @Test func anAppWithoutConfigLacksTheRequiredKeys() throws {
    let refusal = try fixture.refusal(of: "apps: [{id: mail, allow: everyone, schema: {required: [server]}}]")
    #expect(refusal.hasPrefix(#"test.yaml:1: apps.config: the key "server" is missing"#))
  }

  @Test func anOverrideIsCheckedAsMergedOverTheConfig() throws {
    let schema = "{properties: {sync: {required: [days, folder], maxProperties: 2, properties: {days: {maximum: 9}}}}}"
    let start =
      app(schema: schema, config: "{sync: {days: 1, folder: in}}")
      + "\n    overrides:\n      - allow: everyone\n        config:\n          sync:\n            "

    let merged = try fixture.load(start + "days: 9").entitlements["mail"]?.overrides.first?.config
    #expect(merged == .section(["sync": .section(["days": .integer(9)])]))
    #expect(try fixture.refusal(of: start + "days: 10").hasPrefix("test.yaml:10: apps.overrides.config.sync.days: 10"))
    #expect(
      try fixture.refusal(of: start + "third: 1").hasPrefix("test.yaml:9: apps.overrides.config.sync: the number"))
  }

  @Test func annotationsChangeNothing() throws {
    let schema = "{$id: a, $schema: b, x-ui: {if: 1}, properties: {a: {title: t, format: uri, default: 1}, if: {}}}"
    let app = try fixture.load(app(schema: schema, config: "{if: 1}")).entitlements["mail"]
    #expect(app?.config == .section(["if": .integer(1)]))
  }

  @Test(arguments: [
    ("{if: {}}", #"the keyword "if" in apps.schema is not supported; use one of type, enum"#),
    ("{$defs: {unused: {multipleOf: 2}}}", #"the keyword "multipleOf" in apps.schema.$defs.unused is not supported"#),
    ("{requird: [a]}", #"is not supported; did you mean "required"?"#),
    ("{items: {$id: a}}", #"the keyword "$id" in apps.schema.items is not supported"#),
    ("{type: strng}", #"apps.schema.type: "strng" is not a type; did you mean "string"?"#),
    ("{items: [{}]}", "apps.schema.items: a list is not a schema"),
    ("{properties: {a: string}}", #"apps.schema.properties.a: "string" is not a schema"#),
    ("{required: true}", "is not a list of keys"),
    ("{enum: []}", "it takes a list of values"),
    ("{anyOf: []}", "the list is empty"),
    ("{exclusiveMinimum: true}", "is not a number"),
    ("{minItems: -1}", "is not a count"),
    ("{pattern: '(a'}", "close each group"),
    ("{$ref: 'other.json#/a'}", "is not a reference within this schema"),
    ("{$ref: '#/$defs/prot', $defs: {port: {}}}", ##"is not a part of this schema; did you mean "#/$defs/port"?"##),
    ("absent.json", #"apps.schema: cannot read "absent.json""#),
  ])
  func aSchemaThatWouldNotBeEnforcedIsRefused(schema: String, message: String) throws {
    let refusal = try fixture.refusal(of: app(schema: schema))
    #expect(refusal.hasPrefix("test.yaml:4: ") && refusal.contains(message), "\(refusal)")
  }

  @Test(arguments: ["{$ref: '#'}", "{not: {$ref: '#'}}", "{anyOf: [{$ref: '#'}, {$ref: '#'}]}"])
  func aCycleIsRefused(schema: String) throws {
    #expect(try fixture.refusal(of: app(schema: schema)).contains("a `$ref` that leads back to itself"))
  }

  @Test func workThatDoublesWithEachReferenceIsCutShort() throws {
    let levels = (0..<40).map { "d\($0): {allOf: [{$ref: '#/$defs/d\($0 + 1)'}, {$ref: '#/$defs/d\($0 + 1)'}]}" }
    let schema = "{$ref: '#/$defs/d0', $defs: {\(levels.joined(separator: ", ")), d40: {}}}"
    #expect(try fixture.refusal(of: app(schema: schema)).contains("takes too many steps"))
  }

  @Test func aSchemaThatAliasesMakeHugeIsRefused() throws {
    let levels = (1..<14).map { "d\($0): &d\($0) {not: *d\($0 - 1), items: *d\($0 - 1)}" }
    let schema = "{$defs: {d0: &d0 {}, \(levels.joined(separator: ", "))}}"
    #expect(try fixture.refusal(of: app(schema: schema)).contains("more than 10000 parts"))
  }

  @Test func aJSONFileMayEscapeAnEmoji() throws {
    try fixture.scratch.write("a.json", #"{"properties": {"a": {"const": "\ud83d\uDE00 \\ud83d\\ude00"}}}"#)

    _ = try fixture.load(app(schema: "a.json", config: #"{a: '😀 \ud83d\ude00'}"#))
    #expect(try fixture.refusal(of: app(schema: "a.json", config: "{a: 😀}")).contains("is not an allowed value"))
  }

  @Test func aFileIsJSONWithItsOwnNumbersAndLines() throws {
    try fixture.scratch.write("a.json", "\u{FEFF}{\r\n\t\"properties\":{\"a\":{\"enum\":[0.50,1e2]}}\r\n}")
    try fixture.scratch.write("b.json", "{\n\"properties\": {\"a\":\n{\"type\": \"text\"}}}")
    try fixture.scratch.write("empty.json", "")

    for value in ["0.5", "100"] { _ = try fixture.load(app(schema: "a.json", config: "{a: \(value)}")) }
    #expect(try fixture.refusal(of: app(schema: "a.json", config: "{a: 0.50}")).contains("write 0.5 without quotes"))
    #expect(try fixture.refusal(of: app(schema: "b.json")).hasPrefix(#"b.json:3: properties.a.type: "text" is not"#))
    #expect(
      try fixture.refusal(of: app(schema: "empty.json")).hasPrefix("empty.json:1: an empty value is not a schema"))
  }
}
