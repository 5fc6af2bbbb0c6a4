import SallyportWire
import Testing

@testable import SallyportMetrics

@Suite struct HistogramTests {
  @Test func aQuantileCoversOnlyWhatCameLater() {
    var histogram = Histogram()
    for _ in 0..<1000 { histogram.observe(.seconds(20)) }
    let earlier = histogram
    #expect(histogram.quantile(0.5, since: earlier) == nil)
    for _ in 0..<80 { histogram.observe(.milliseconds(7)) }
    for _ in 0..<20 { histogram.observe(.milliseconds(700)) }
    #expect(histogram.quantile(0.4, since: earlier) == 0.0075)
    #expect(histogram.quantile(0.9, since: earlier) == 0.75)
  }
}
