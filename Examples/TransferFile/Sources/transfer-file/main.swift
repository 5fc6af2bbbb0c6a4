// The app's user interface, in a terminal. It prints each message, and reads one command from each line.

import FoundationEssentials
import Glibc
import SallyportClient
import TransferApp

/// Prints a line at once, also to a pipe or a file, for which `print` would keep it in a buffer.
func write(_ line: String) {
  write(STDOUT_FILENO, line + "\n", line.utf8.count + 1)
}

let arguments = CommandLine.arguments
guard arguments.count == 5, let gatewayURL = URL(string: arguments[3]) else {
  write("Usage: transfer-file APP-ID STORE-FOLDER GATEWAY-URL CA-FILE")
  exit(2)
}
let gateway = Gateway(gatewayURL, trust: try Trust(contentsOfFile: arguments[4]))
let app = TransferApp(id: arguments[1], store: arguments[2], gateway: gateway)

let printing = Task {
  for await message in app.messages { write(message) }
}
await app.start()

// Reading a line blocks, so it happens off the main actor.
while let line = await Task.detached(operation: { readLine() }).value {
  let words = line.split(separator: " ").map(String.init)
  switch (words.first, words.count) {
  case ("activate", 4): await app.activate(user: words[1], accessKey: words[2], password: words[3])
  case ("activate", 2): await app.activateWithoutKey(password: words[1])
  case ("yes", 1): app.answer(true)
  case ("no", 1): app.answer(false)
  case ("unlock", 1...2): await app.unlock(password: words.dropFirst().first)
  case ("lock", 1): await app.lock()
  case ("write", 3...): await app.write(words.dropFirst(2).joined(separator: " "), toFile: words[1])
  case ("show", 2): await app.show(file: words[1])
  case ("apps", 1): await app.listApps()
  case ("send", 3): await app.send(file: words[1], to: words[2])
  default: write("The commands are activate, unlock, lock, write FILE TEXT, show FILE, apps and send FILE APP-ID.")
  }
}
await app.quit()
await printing.value
