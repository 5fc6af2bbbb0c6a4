let channelCommands: Commands = [:]
