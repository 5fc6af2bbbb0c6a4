import SallyportConfiguration

extension Configuration {
  static let defaultFileName = "sallyport.yaml"
}

extension Option {
  static let config = Option(
    flag: "--config", valueName: "FILE", help: "The configuration (default: \(Configuration.defaultFileName))")
}

extension Arguments {
  var configurationPath: String { value(of: .config) ?? Configuration.defaultFileName }

  /// Loads the file that `--config` names, and shows its warnings.
  func configuration() throws(CommandFailure) -> Configuration {
    do {
      let configuration = try Configuration.load(path: configurationPath)
      for warning in configuration.warnings { Terminal.note("warning: \(warning)") }
      return configuration
    } catch {
      throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
    }
  }
}
