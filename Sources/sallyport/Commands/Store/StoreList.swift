import FoundationEssentials
import SallyportConfiguration
import SallyportSecureStore

extension Command {
  static let storeList = Command(
    name: "store ls", summary: "List a folder of a store",
    operands: [Operand(name: "PATH", help: "A folder or file in the store (default: the top)", isRequired: false)],
    options: [.long, .store.required, .json], example: "sallyport store ls notes --store vault", run: runList)
}

extension Option {
  fileprivate static let long = Option(flag: "--long", help: "Show sizes and dates too")
}

/// One row of `store ls --long`. It has no size or date if its attributes can't be read.
private struct StoreItem: TableRow {
  static let headings = ["KIND", "SIZE", "MODIFIED", "NAME"]

  let name: String
  let kind: String
  var size: Int?
  var modificationDate: String?

  var cells: [String?] { [kind, size.map(String.init), modificationDate, name] }
}

private func runList(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.unlockedStore()
  let path = arguments.operands.first ?? "/"
  let found: [(path: String, name: String, kind: ItemAttributes.Kind)]
  do {
    found = try store.items(inDirectory: path).map { ("\(path)/\($0.name)", $0.name, $0.kind) }
  } catch {
    guard error.kind == .notDirectory, store.fileExists(at: path) else { throw CommandFailure(error) }
    found = [(path, path, .file)]
  }
  guard arguments.has(.long) || arguments.has(.json) else {
    for item in found { try Terminal.print(item.name.printable + (item.kind == .directory ? "/" : "")) }
    return
  }
  let items = found.map { found in
    var item = StoreItem(name: found.name, kind: found.kind.rawValue)
    do throws(SecureStoreError) {
      let attributes = try store.attributesOfItem(at: found.path)
      item.size = attributes.size
      item.modificationDate = attributes.modificationDate.formatted(.iso8601)
    } catch {
      Terminal.note(CommandFailure(error).message)
    }
    return item
  }
  try Terminal.print(items, named: "items", for: arguments)
  if items.contains(where: { $0.size == nil }) { throw .alreadyReported }
}
