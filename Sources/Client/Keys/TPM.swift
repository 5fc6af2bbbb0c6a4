import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportWire

/// A TPM 2.0, which seals saved keys so that no other TPM can read them. It is reached through tpm2-tools, so apps
/// link nothing more. A key passes only through a tool's stdin and stdout. Every call blocks.
///
/// Nothing is kept in the TPM. The parent key is derived again from the owner hierarchy's seed for each use.
struct TPM {
  /// The two parts of a sealed data object. The private one is encrypted by the TPM.
  struct SealedKey: Codable, Equatable {
    let publicArea: Data
    let privateArea: Data
  }

  private static let defaultDevice = "/dev/tpmrm0"
  /// The objects have no password, so `noda` keeps them usable while the TPM is locked out by wrong guesses at others.
  private static let objectAttributes = "fixedtpm|fixedparent|userwithauth|noda"
  /// The parent's template. A change to it gives another parent, under which no sealed key loads.
  private static let parentTemplate = [
    "--hierarchy=o", "--hash-algorithm=sha256", "--key-algorithm=ecc256:null:aes128cfb",
    "--attributes=\(objectAttributes)|sensitivedataorigin|restricted|decrypt",
  ]

  /// How the tools reach the TPM (the TPM Command Transmission Interface), or nil for the kernel's resource manager.
  var tcti: String? = ProcessInfo.processInfo.environment["TPM2TOOLS_TCTI"].flatMap { $0.isEmpty ? nil : $0 }
  /// The time limit of each run of a tool.
  var timeout: Duration = .seconds(30)

  /// Seals the key, and checks that it comes back.
  func seal(_ key: String) throws(ClientError) -> SealedKey {
    let sealed = try withParent { files in
      let arguments = ["--attributes=\(Self.objectAttributes)", "--sealing-input=-"] + files.objectArguments
      // The line break keeps the key apart from any warning that a tool prints after it.
      try runAndFlush("tpm2_create", arguments, input: key + "\n")
      return try SealedKey(
        publicArea: Data(contentsOf: files.publicArea), privateArea: Data(contentsOf: files.privateArea))
    }
    guard try candidates(in: sealed).contains(key) else { throw unavailable("it did not give the key back") }
    return sealed
  }

  /// Unseals a key, and returns the words that the tool prints. One of them is the key.
  func candidates(in sealed: SealedKey) throws(ClientError) -> [String] {
    try withParent { files in
      try sealed.publicArea.write(to: files.publicArea)
      try sealed.privateArea.write(to: files.privateArea)
      try runAndFlush("tpm2_load", ["--key-context=\(files.objectContext)"] + files.objectArguments)
      return try runAndFlush("tpm2_unseal", ["--object-context=\(files.objectContext)"]).words
    }
  }

  /// Derives the parent key, and runs `body` with a temporary folder that holds its context.
  private func withParent<Value>(_ body: (ToolFiles) throws -> Value) throws(ClientError) -> Value {
    guard tcti != nil || access(Self.defaultDevice, R_OK | W_OK) == 0 else {
      throw unavailable(String(cString: strerror(errno)))
    }
    let lock = tcti.flatMap(takeLock)
    defer { if let lock { close(lock) } }
    let files = ToolFiles()
    do {
      try FileManager.default.createDirectory(
        at: files.folder, withIntermediateDirectories: false, attributes: [.posixPermissions: 0o700])
      defer { try? FileManager.default.removeItem(at: files.folder) }
      // A process that was killed may have left the TPM's few slots full.
      try runAndFlush("tpm2_flushcontext", ["--loaded-session"])
      try runAndFlush("tpm2_createprimary", Self.parentTemplate + ["--key-context=\(files.parentContext)"])
      return try body(files)
    } catch {
      throw error as? ClientError ?? unavailable("\(error)")
    }
  }

  /// Runs a tool, and then flushes the objects that it has loaded. Without a resource manager they would stay.
  @discardableResult
  private func runAndFlush(_ tool: String, _ arguments: [String], input: String = "") throws(ClientError)
    -> Subprocess.Outcome
  {
    // Left to themselves, the tools would also try /dev/tpm0 and a simulator's TCP port.
    let connection = "--tcti=\(tcti ?? "device:\(Self.defaultDevice)")"
    let outcome = Subprocess.run([tool, connection] + arguments, input: input, timeout: timeout)
    if !outcome.timedOut {
      _ = Subprocess.run(["tpm2_flushcontext", connection, "--transient-object"], timeout: timeout)
    }
    guard outcome.succeeded else {
      // The tools end with the name of what failed, and give the cause on the first of their own lines.
      throw unavailable(outcome.lines.first { $0.hasPrefix("ERROR: ") } ?? outcome.lastLine)
    }
    return outcome
  }

  /// Waits until this user's other processes are done with the TPM, since without a resource manager they would flush
  /// each other's objects. The lock is an abstract socket's name, which ends with its process and leaves no file.
  /// Returns the socket, or nil after the time limit.
  private func takeLock(for tcti: String) -> Int32? {
    let tctiBytes = Array(tcti.utf8)
    let name = "\0sallyport-tpm-\(getuid())-\(Digest(of: tctiBytes.span).hex)"
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name.utf8) }
    let lock = socket(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
    guard lock >= 0 else { return nil }
    let deadline = ContinuousClock.now + timeout
    while ContinuousClock.now < deadline {
      let status = withUnsafeBytes(of: address) {
        bind(lock, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
      if status == 0 { return lock }
      guard errno == EADDRINUSE else { break }
      usleep(10_000)
    }
    close(lock)
    return nil
  }

  private func unavailable(_ reason: String) -> ClientError {
    let needs = "it needs tpm2-tools, and a TPM 2.0 that this user may use (on Debian, as a member of the group tss)"
    return ClientError(
      .keyStorageUnavailable, "cannot use the TPM at \(tcti ?? Self.defaultDevice) (\(reason)): \(needs)")
  }
}

/// The temporary files by which one tool hands objects to the next. The TPM encrypts what is secret in them.
private struct ToolFiles {
  let folder: URL = FileManager.default.temporaryDirectory.appending(path: "sallyport-tpm-\(randomText(count: 16))")

  var parentContext: String { "\(folder.path)/parent" }
  var objectContext: String { "\(folder.path)/object" }
  var publicArea: URL { folder.appending(path: "public") }
  var privateArea: URL { folder.appending(path: "private") }

  var objectArguments: [String] {
    ["--parent-context=\(parentContext)", "--public=\(publicArea.path)", "--private=\(privateArea.path)"]
  }
}
