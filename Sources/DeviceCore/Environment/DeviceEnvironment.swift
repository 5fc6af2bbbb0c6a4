/// Everything outside itself that a device uses.
package struct DeviceEnvironment {
  let scheduler: any DeviceScheduler
  let transport: any DeviceTransport
  let storage: any DeviceStorage
  let keys: any DeviceKeys
  /// The versions that the device reports. Without an app's version, the gateway keeps the last one.
  let appVersion: String?
  let libraryVersion: String

  package init(
    scheduler: any DeviceScheduler, transport: any DeviceTransport, storage: any DeviceStorage, keys: any DeviceKeys,
    appVersion: String?, libraryVersion: String
  ) {
    self.scheduler = scheduler
    self.transport = transport
    self.storage = storage
    self.keys = keys
    self.appVersion = appVersion
    self.libraryVersion = libraryVersion
  }
}
