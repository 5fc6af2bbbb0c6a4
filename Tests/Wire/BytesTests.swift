import SallyportWire
import Testing

@Suite struct BytesTests {
  @Test func ignoresTheCaseOfLettersAndNothingElse() {
    let name = Array("az-@[`{_09.za".utf8)
    for index in name.indices {
      let matching = (UInt8(0)...255).filter { byte in
        var changed = name
        changed[index] = byte
        return changed.span.equals(ignoringCase: "az-@[`{_09.za")
      }
      #expect(matching == (name[index].isLetter ? [name[index] - 32, name[index]] : [name[index]]))
    }
  }
}
