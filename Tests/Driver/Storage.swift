let storageCommands: Commands = [:]
