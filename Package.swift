// swift-tools-version: 6.2
import PackageDescription

/// Set by `make sanitize`. A sanitizer must see every block come and go, so nothing may stand between it and the code.
let isSanitized = Context.environment["SALLYPORT_SANITIZER"] != nil

let strictSettings: [SwiftSetting] = [
  .enableUpcomingFeature("ExistentialAny"),
  .enableUpcomingFeature("InternalImportsByDefault"),
  .enableUpcomingFeature("MemberImportVisibility"),
  // Lets a buffer lend its bytes as a Span, which the compiler keeps from outliving it.
  .enableExperimentalFeature("Lifetimes"),
]

/// Makes async code run on its caller's actor: for DeviceCore, the client's loop or a test's simulation.
let runsOnCallersActor: SwiftSetting = .enableUpcomingFeature("NonisolatedNonsendingByDefault")

func system(_ name: String, pkgConfig: String, apt: String) -> Target {
  .systemLibrary(name: name, path: "Sources/System/\(name)", pkgConfig: pkgConfig, providers: [.apt([apt])])
}

func modules(_ names: [String]) -> [Target.Dependency] {
  names.map { .target(name: "Sallyport\($0)") }
}

/// Modules carry a prefix because `Crypto` and `Metrics` would collide in users' packages.
func module(_ name: String, imports: [String] = [], system: [Target.Dependency] = []) -> Target {
  .target(
    name: "Sallyport\(name)", dependencies: modules(imports) + system, path: "Sources/\(name)",
    swiftSettings: strictSettings)
}

func tests(_ name: String, imports: [String] = [], helpers: [Target.Dependency] = []) -> Target {
  .testTarget(name: "\(name)Tests", dependencies: modules([name] + imports) + helpers, path: "Tests/\(name)")
}

/// The same harnesses make a libFuzzer program for Scripts/fuzz.sh, and otherwise tests that replay its seeds.
func fuzzing() -> Target {
  let dependencies =
    modules(["Wire", "Policy", "DeviceProtocol", "Crypto", "SecureStore", "Broker", "Client", "Control"]) + [
      "TestSupport"
    ]
  let path = "Tests/Fuzz"
  let data = ["Corpus", "words.dict"]
  return Context.environment["SALLYPORT_FUZZ"] == nil
    ? .testTarget(name: "FuzzTests", dependencies: dependencies, path: path, exclude: data + ["Fuzzer.swift"])
    : .executableTarget(name: "Fuzzer", dependencies: dependencies, path: path, exclude: data + ["CorpusTests.swift"])
}

let package = Package(
  name: "Sallyport",
  products: [
    .executable(name: "sallyport", targets: ["sallyport"]),
    .library(name: "SallyportClient", targets: ["SallyportClient"]),
    .library(name: "SallyportURLLoading", targets: ["SallyportURLLoading"]),
    .library(name: "SallyportSecureStore", targets: ["SallyportSecureStore"]),
    .library(name: "SallyportTesting", targets: ["SallyportTesting"]),
  ],
  targets: [
    system("CAres", pkgConfig: "libcares", apt: "libc-ares-dev"),
    .systemLibrary(name: "CFiles", path: "Sources/System/CFiles"),
    .systemLibrary(name: "CGSSAPI", path: "Sources/System/CGSSAPI", providers: [.apt(["libkrb5-dev"])]),
    // Its pkg-config file asks for that of Jansson, whose headers it does not need.
    .systemLibrary(name: "CJOSE", path: "Sources/System/CJOSE", providers: [.apt(["libcjose-dev"])]),
    system("CLDAP", pkgConfig: "ldap", apt: "libldap-dev"),
    system("CLibUV", pkgConfig: "libuv", apt: "libuv1-dev"),
    system("CNGHTTP2", pkgConfig: "libnghttp2", apt: "libnghttp2-dev"),
    system("COpenSSL", pkgConfig: "openssl", apt: "libssl-dev"),
    system("CPostgres", pkgConfig: "libpq", apt: "libpq-dev"),
    system("CPSL", pkgConfig: "libpsl", apt: "libpsl-dev"),
    system("CQREncode", pkgConfig: "libqrencode", apt: "libqrencode-dev"),
    .systemLibrary(name: "CSocket", path: "Sources/System/CSocket"),
    system("CSQLite", pkgConfig: "sqlite3", apt: "libsqlite3-dev"),
    system("CYAML", pkgConfig: "yaml-0.1", apt: "libyaml-dev"),
    system("CZlib", pkgConfig: "zlib", apt: "zlib1g-dev"),

    .target(
      name: "SallyportWire", path: "Sources/Wire",
      swiftSettings: strictSettings + (isSanitized ? [.define("SANITIZED")] : [])),
    module("Metrics", imports: ["Wire"]),
    module("Policy", imports: ["Wire", "Metrics"]),
    module("DeviceProtocol", imports: ["Wire", "Policy"]),
    module("Crypto", imports: ["Wire"], system: ["COpenSSL"]),
    module("Kerberos", system: ["CGSSAPI"]),
    module("Registry", imports: ["Wire", "Metrics", "Policy", "Crypto"], system: ["CPostgres", "CSQLite"]),
    module("Configuration", imports: ["Wire", "Policy", "Crypto", "Kerberos", "Registry"], system: ["CYAML"]),
    module(
      "Transport", imports: ["Wire", "Metrics", "Crypto"],
      system: ["CAres", "CLibUV", "CNGHTTP2", "COpenSSL", "CSocket"]),
    module("LDAP", imports: ["Wire", "Transport"], system: ["CLDAP"]),
    module(
      "Proxy",
      imports: ["Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Kerberos", "Configuration", "Transport"]),
    .target(
      name: "SallyportControl",
      dependencies: modules([
        "Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Registry", "Configuration", "Transport", "Proxy",
        "LDAP",
      ]) + ["CJOSE", "COpenSSL", "CQREncode"],
      path: "Sources/Control", exclude: ["Console/Plugin", "Console/Web"], swiftSettings: strictSettings,
      plugins: ["EmbedConsole"]),
    .plugin(name: "EmbedConsole", capability: .buildTool(), path: "Sources/Control/Console/Plugin"),
    module(
      "Gateway", imports: ["Wire", "Metrics", "Policy", "Registry", "Configuration", "Transport", "Proxy", "Control"]),
    module("SecureStore", imports: ["Wire", "Policy", "Crypto"], system: ["CFiles", "CSQLite"]),
    .target(
      name: "SallyportDeviceCore", dependencies: modules(["Wire", "Policy", "DeviceProtocol"]),
      path: "Sources/DeviceCore",
      swiftSettings: strictSettings + [runsOnCallersActor]),
    module("Broker", imports: ["Policy", "DeviceProtocol", "Crypto", "Transport"], system: ["CSocket"]),
    module(
      "Client",
      imports: [
        "Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Kerberos", "Transport", "SecureStore", "DeviceCore",
        "Broker",
      ], system: ["CPSL", "CZlib"]),
    module(
      "Agent", imports: ["Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Transport", "DeviceCore", "Client"]),
    // Apart from the client, since it alone links FoundationNetworking, and with it libcurl and ICU.
    module("URLLoading", imports: ["Client"]),
    module(
      "Testing",
      imports: [
        "Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Transport", "SecureStore", "DeviceCore", "Client",
        "Broker",
      ]),
    .executableTarget(
      name: "sallyport",
      dependencies: modules([
        "Wire", "Metrics", "Policy", "Crypto", "Configuration", "Transport", "Registry", "Control", "Gateway",
        "DeviceProtocol", "SecureStore", "Client", "Agent",
      ]) + ["CAres", "CJOSE", "CLibUV", "CNGHTTP2", "COpenSSL", "CPostgres", "CPSL", "CSQLite", "CYAML", "CZlib"],
      exclude: ["Version/Plugin"], resources: [.embedInCode("Schema/sallyport.schema.json")],
      swiftSettings: strictSettings,
      // Takes over malloc. Glibc's keeps seven spare blocks of a size, and a turn of a busy loop frees a hundred.
      linkerSettings: isSanitized ? [] : [.linkedLibrary("mimalloc", .when(configuration: .release))],
      plugins: ["RecordCommit"]),
    .plugin(name: "RecordCommit", capability: .buildTool(), path: "Sources/sallyport/Version/Plugin"),

    .target(name: "TestSupport", path: "Tests/Support"),
    .executableTarget(
      name: "ClientDriver", dependencies: modules(["Client", "SecureStore", "Transport"]), path: "Tests/Driver"),
    .executableTarget(name: "ClientBenchmark", dependencies: modules(["Client"]), path: "Tests/ClientBenchmark"),
    .executableTarget(
      name: "URLSessionApp", dependencies: modules(["Client", "URLLoading"]), path: "Tests/URLLoading"),
    .executableTarget(
      name: "StoreBenchmark", dependencies: modules(["SecureStore"]) + ["CSQLite"], path: "Tests/StoreBenchmark"),
    .executableTarget(
      name: "TransferBenchmark", dependencies: modules(["Client", "SecureStore"]), path: "Tests/TransferBenchmark"),
    tests("Wire", helpers: ["TestSupport"]),
    tests("Metrics", imports: ["Wire"]),
    tests("Policy", imports: ["Wire"], helpers: ["TestSupport"]),
    tests("DeviceProtocol"),
    tests("Crypto", imports: ["Wire"], helpers: ["TestSupport"]),
    tests("Configuration", imports: ["Wire", "Policy", "Crypto", "Registry"], helpers: ["TestSupport"]),
    tests("Kerberos"),
    fuzzing(),
    tests("Transport", imports: ["Wire", "Crypto"], helpers: ["TestSupport"]),
    tests("Registry", imports: ["Wire", "Metrics", "Policy", "Crypto"], helpers: ["TestSupport"]),
    tests("Proxy", imports: ["Wire", "Metrics", "Policy", "Transport"], helpers: ["TestSupport"]),
    .testTarget(
      name: "SimulationTests",
      dependencies: modules(["Wire", "Metrics", "Policy", "Crypto", "Configuration", "Transport", "Proxy"]) + [
        "CNGHTTP2", "TestSupport",
      ],
      path: "Tests/Simulation"),
    tests(
      "Control",
      imports: [
        "Wire", "Metrics", "Policy", "DeviceProtocol", "Crypto", "Registry", "Configuration", "Transport", "Proxy",
        "LDAP",
      ], helpers: ["TestSupport"]),
    .testTarget(
      name: "DeviceCoreTests", dependencies: modules(["DeviceCore", "Wire", "Policy", "DeviceProtocol"]),
      path: "Tests/DeviceCore", swiftSettings: [runsOnCallersActor]),
    tests("Broker", imports: ["Crypto", "DeviceProtocol"], helpers: ["TestSupport"]),
    tests(
      "Client", imports: ["Wire", "Policy", "DeviceProtocol", "Crypto", "SecureStore", "DeviceCore", "Broker"],
      helpers: ["TestSupport"]),
    tests("Testing", imports: ["Client", "SecureStore"], helpers: ["TestSupport"]),
    .testTarget(
      name: "SecureStoreTests", dependencies: modules(["SecureStore", "Wire", "Policy", "Crypto"]) + ["TestSupport"],
      path: "Tests/SecureStore", exclude: ["Fixtures"]),
    .testTarget(
      name: "CommandTests",
      dependencies: ["sallyport", "TestSupport"]
        + modules(["Wire", "Policy", "Crypto", "Configuration", "Gateway", "Client"]),
      path: "Tests/sallyport"),
  ]
)
