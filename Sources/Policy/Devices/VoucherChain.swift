/// The devices on which a device depends: the one that vouched for it, the one that vouched for that, and so on.
///
/// Nothing of their state is copied to the device's row. It is looked up whenever the device is judged, so an order to
/// a voucher holds for the devices below it as soon as it holds for the voucher, saved or not.
package struct VoucherChain {
  /// The most devices that may descend from one activation and not have ended. It also bounds a chain's length.
  package static let liveDeviceLimit = 50

  /// The nearest voucher that is blocked, and the farthest that has ended.
  private var blocked: String?
  private var ended: String?
  /// When the first of the vouchers will be past renewal, in seconds since 1970. It is nil without a voucher.
  package private(set) var expiry: Int?
  /// The id of the device at the top of the chain, for which nobody vouched.
  package private(set) var root: String

  /// - Parameters:
  ///   - device: The device at the bottom of the chain.
  ///   - grace: The seconds after its expiry for which a certificate can be renewed.
  ///   - now: The time, in seconds since 1970.
  ///   - find: Returns the device with an id.
  package init(above device: RegisteredDevice, grace: Int, at now: Int, find: (String) -> RegisteredDevice?) {
    root = device.id
    var next = device.voucher
    var length = 0
    while let id = next {
      root = id
      length += 1
      // Only a damaged registry lacks a voucher or has a longer chain.
      guard length <= Self.liveDeviceLimit, let voucher = find(id) else {
        ended = id
        return
      }
      let end = voucher.certificateExpiry + grace
      expiry = min(end, expiry ?? .max)
      if voucher.wipe != .none || now >= end { ended = id }
      if voucher.isBlocked, blocked == nil { blocked = id }
      next = voucher.voucher
    }
  }

  /// Whether one of the vouchers is wiped, deactivated or past renewal.
  package var hasEnded: Bool { ended != nil }

  /// The status that the chain forces on the device, or nil if it forces none.
  ///
  /// A block comes first, since it also forbids a recovery and a sign-in. A blocked voucher could otherwise lift that by
  /// deactivating itself.
  package var refusal: DeviceStatus? {
    blocked.map(DeviceStatus.voucherBlocked) ?? ended.map(DeviceStatus.voucherEnded)
  }
}
