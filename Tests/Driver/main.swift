// Lets pytest script the client library through its public API; harness/driver.py is the other end.
//
// Each line of the standard input is a call, `{"id": 1, "do": "name", ...arguments}`. Calls run side by side, and each
// ends in a line `{"id": 1, "result": ...}` or `{"id": 1, "error": ...}`. Lines with an `event` come in between.

import FoundationEssentials

let driver = Driver(areas: [
  basicCommands, taskCommands, streamCommands, storageCommands, deviceCommands, challengeCommands, channelCommands,
  callCommands, deactivationCommands, localAppCommands,
])
while let line = readLine() {
  driver.start(try JSONDecoder().decode(JSON.self, from: Data(line.utf8)))
}
