import CQREncode
import SallyportProxy

/// A QR code, as libqrencode makes it.
struct QRCode {
  /// The light modules around the code, which scanners need.
  private static let margin = 4

  /// The rows of modules, in which true is dark.
  private let rows: [[Bool]]

  /// Encodes text as UTF-8. It fails if that has more than 2,331 bytes.
  init?(_ text: String) {
    let bytes = Array(text.utf8)
    guard let code = QRcode_encodeData(Int32(clamping: bytes.count), bytes, 0, QR_ECLEVEL_M) else { return nil }
    defer { QRcode_free(code) }
    let width = Int(code.pointee.width)
    rows = (0..<width).map { y in (0..<width).map { x in code.pointee.data[y * width + x] & 1 == 1 } }
  }

  /// The code as an inline image. It is black on white on a dark page too, since not all scanners read the reverse.
  var svg: HTML {
    let side = rows.count + 2 * Self.margin
    let squares: [HTML] = rows.enumerated().flatMap { y, row in
      row.indices.filter { row[$0] }.map { x -> HTML in "M\(x + Self.margin) \(y + Self.margin)h1v1h-1z" }
    }
    return """
      <svg class="qr" viewBox="0 0 \(side) \(side)" role="img" aria-label="QR code" shape-rendering="crispEdges">\
      <rect width="\(side)" height="\(side)" fill="#fff"/><path fill="#000" d="\(squares)"/></svg>
      """
  }
}
