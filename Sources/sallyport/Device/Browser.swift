import FoundationEssentials
import SallyportClient
import SallyportConfiguration

/// The user's web browser.
enum Browser {
  /// Opens the address with the program that `BROWSER` names, or else with xdg-open. No shell is involved. It waits for
  /// that program, which may be the browser itself, and returns whether it succeeded.
  static func open(_ address: URL) async -> Bool {
    let programs = (environmentValue("BROWSER") ?? "").split(separator: ":").map(String.init) + ["xdg-open"]
    for program in programs {
      if let succeeded = await Subprocess.runDetached([program, address.absoluteString]) { return succeeded }
    }
    return false
  }
}
