// The app's user interface, in a terminal. It prints each screen, and reads one command from each line.

import FoundationEssentials
import Glibc
import NotesApp
import SallyportClient

func text(of screen: Screen) -> String {
  let signIn = "Type: sign-in USER ACCESS-KEY NEW-PASSWORD"
  return switch screen {
  case .signIn: "Welcome. \(signIn)"
  case .password: "The app is locked. Type: unlock PASSWORD"
  case .unlockKey: "An administrator has locked this device. Type: unlock PASSWORD UNLOCK-KEY"
  case .blocked: "An administrator has blocked this device."
  case .notEntitled(let url): "You may not use this version of the app." + (url.map { " See \($0)" } ?? "")
  case .expired: "This device needs a new access key. Type: sign-in USER ACCESS-KEY PRESENT-PASSWORD"
  case .wiped: "The notes have been erased from this device. \(signIn)"
  // Escaped, so that a note can't send commands to the terminal.
  case .notes(let notes): (["Your notes:"] + notes.map { "  \($0.text.debugDescription)" }).joined(separator: "\n")
  }
}

/// Prints a line at once, also to a pipe or a file, for which `print` would keep it in a buffer.
func write(_ line: String) {
  write(STDOUT_FILENO, line + "\n", line.utf8.count + 1)
}

let arguments = CommandLine.arguments
guard arguments.count == 5, let gatewayURL = URL(string: arguments[2]), let server = URL(string: arguments[3]) else {
  write("Usage: notes STORE-FOLDER GATEWAY-URL SERVER-URL CA-FILE")
  exit(2)
}
let trust = try Trust(contentsOfFile: arguments[4], includesSystem: true)
let app = try NotesApp(
  NotesApp.Settings(store: arguments[1], gateway: Gateway(gatewayURL, trust: trust), server: server, serverTrust: trust)
)

let printing = Task {
  for await update in app.updates {
    switch update {
    case .show(let screen): write(text(of: screen))
    case .alert(let sentence): write("Error: \(sentence.debugDescription)")
    }
  }
}

// Reading a line blocks, so it happens off the main actor.
while let line = await Task.detached(operation: { readLine() }).value {
  let words = line.split(separator: " ").map(String.init)
  switch (words.first, words.count) {
  case ("sign-in", 4): await app.signIn(user: words[1], accessKey: words[2], password: words[3])
  case ("unlock", 2...3): await app.unlock(password: words[1], unlockKey: words.dropFirst(2).first)
  case ("refresh", 1): await app.refresh()
  case ("sign-out", 1): await app.signOut()
  default: write("The commands are sign-in, unlock, refresh and sign-out.")
  }
}
await app.quit()
await printing.value
