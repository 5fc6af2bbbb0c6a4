let streamCommands: Commands = [:]
