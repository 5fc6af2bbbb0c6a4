import SallyportClient

let challengeCommands: Commands = [:]

extension SessionConfiguration {
  /// The part of a session's `configuration` that concerns challenges and client certificates.
  mutating func configureChallenges(_ json: JSON, driver: Driver) throws {}
}
