let deviceCommands: Commands = [:]
