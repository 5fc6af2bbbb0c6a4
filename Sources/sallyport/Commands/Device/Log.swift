import FoundationEssentials
import SallyportClient
import SallyportConfiguration

extension Command {
  static let logShow = Command(
    name: "log show", summary: "Print this device's activity log", options: [.usualStore, .via, .json],
    example: "sallyport log show", run: asyncCommand(runShow))

  static let logUpload = Command(
    name: "log upload", summary: "Send this device's activity log to its gateway, or go on with an unfinished upload",
    options: [.suspend, .cancel, .wait, .usualStore, .via, .json], example: "sallyport log upload",
    run: asyncCommand(runUpload))

  static let logDetail = Command(
    name: "log detail", summary: "Have this device log every task for a time", operands: [.detailDuration],
    options: [.usualStore, .via, .json], example: "sallyport log detail 30m", run: asyncCommand(runDetail))
}

extension Option {
  fileprivate static let suspend = Option(flag: "--suspend", help: "Suspend the upload that is running")
  fileprivate static let cancel = Option(flag: "--cancel", help: "Cancel the upload that is unfinished")
  fileprivate static let wait = Option(
    flag: "--wait", valueName: "DURATION", help: "How long to wait without progress (default: 1m)")
}

/// What `log upload` prints. The members' names are the keys of `--json`.
private struct UploadReport: Encodable {
  let state: String
  let size: Int
  let bytesSent: Int

  init(_ upload: DeviceLog.Upload) {
    state = upload.state.rawValue
    size = upload.size
    bytesSent = upload.bytesSent
  }

  var text: String { "\(state): \(bytesSent) of \(size) bytes sent" }
}

private func runShow(_ arguments: Arguments) async throws(CommandFailure) {
  let log = try await arguments.deviceLog()
  try Terminal.print(log: try await mapFailure { try await log.text() }, for: arguments)
}

private func runDetail(_ arguments: Arguments) async throws(CommandFailure) {
  let seconds = try arguments.detailSeconds()
  let log = try await arguments.deviceLog()
  try await mapFailure {
    if seconds == 0 { try await log.disableDetail() } else { try await log.enableDetail(for: .seconds(seconds)) }
  }
  let end = log.detailEnds?.formatted(.iso8601)
  if arguments.has(.json) { return try Terminal.print(json: end.map { ["detailUntil": $0] } ?? [:]) }
  try Terminal.print(end.map { "Detail is on until \($0)." } ?? "Detail is off.")
}

private func runUpload(_ arguments: Arguments) async throws(CommandFailure) {
  guard !arguments.has(.suspend) || !arguments.has(.cancel) else {
    throw arguments.usageError("give either --suspend or --cancel")
  }
  let patience = Duration.seconds(try arguments.seconds(of: .wait) ?? 60)
  let log = try await arguments.deviceLog()
  let isSending = !arguments.has(.suspend) && !arguments.has(.cancel)
  let upload: DeviceLog.Upload? = try await mapFailure {
    if isSending { return try await send(log, patience: patience) }
    try await arguments.has(.suspend) ? log.suspendUpload() : log.cancelUpload()
    return log.upload
  }
  guard let upload else { throw .failed("this device has no upload") }
  let report = UploadReport(upload)
  try arguments.has(.json) ? Terminal.print(json: report) : Terminal.print(report.text)
  guard isSending, upload.state != .completed else { return }
  throw .failed(upload.isFinished ? "the upload has ended unfinished" : "run `sallyport log upload` again to go on")
}

/// Starts an upload and shows its progress. Returns it once it has stopped running, or has not moved for `patience`.
private func send(_ log: DeviceLog, patience: Duration) async throws -> DeviceLog.Upload {
  let updates = log.uploadUpdates
  let started = try await log.startUpload()
  let watcher = Task { await showProgress(of: started, in: updates) }
  let deadline = Task {
    var sent = -1
    while sent != log.upload?.bytesSent ?? sent {
      sent = log.upload?.bytesSent ?? sent
      try await Task.sleep(for: patience)
    }
    watcher.cancel()
  }
  defer { deadline.cancel() }
  return await watcher.value
}

/// Notes each step of an upload on stderr, and returns the last.
private func showProgress(of started: DeviceLog.Upload, in updates: AsyncStream<DeviceLog.Upload>) async
  -> DeviceLog.Upload
{
  var latest = started
  // The stream begins with the upload as it was before the start.
  for await upload in updates.drop(while: { $0.id != started.id || $0.state == .suspended }) {
    guard upload.id == started.id else { break }
    if let error = upload.error, error.code != latest.error?.code { Terminal.note(CommandFailure(error).message) }
    let hasMoved = upload.bytesSent != latest.bytesSent
    latest = upload
    guard !upload.isFinished, upload.state != .suspended else { break }
    if hasMoved { Terminal.note("\(upload.bytesSent) of \(upload.size) bytes sent") }
  }
  return latest
}

extension Arguments {
  /// Opens the device's log, after the gateway has had the chance to say whether logs are on.
  fileprivate func deviceLog() async throws(CommandFailure) -> DeviceLog {
    let device = try await device()
    // A device that is refused still has its log.
    try? await device.authorize()
    return device.log
  }
}
