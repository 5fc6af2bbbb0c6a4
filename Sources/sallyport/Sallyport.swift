/// The command line.
@main
enum Sallyport {
  static let version: String = "0.1.0"

  static func main() {
    print("sallyport \(version)")
  }
}
