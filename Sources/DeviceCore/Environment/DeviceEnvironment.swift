/// Everything outside itself that a device uses.
package struct DeviceEnvironment {
  let scheduler: any DeviceScheduler
  let transport: any DeviceTransport
  let storage: any DeviceStorage
  let passwords: any StorePasswords
  let keys: any DeviceKeys
  /// The versions that the device reports. Without an app's version, the gateway keeps the last one.
  let appVersion: String?
  let libraryVersion: String
  let machine: MachineDescription
  /// The source of the device's claims. Without one, it makes none.
  package var inspector: (any MachineInspector)?

  package init(
    scheduler: any DeviceScheduler, transport: any DeviceTransport, storage: any DeviceStorage,
    passwords: any StorePasswords, keys: any DeviceKeys, appVersion: String?, libraryVersion: String,
    machine: MachineDescription
  ) {
    self.scheduler = scheduler
    self.transport = transport
    self.storage = storage
    self.passwords = passwords
    self.keys = keys
    self.appVersion = appVersion
    self.libraryVersion = libraryVersion
    self.machine = machine
  }
}

/// What a device tells the gateway about its machine, so that people can tell a user's devices apart.
package struct MachineDescription: Equatable, Sendable {
  /// The name of a device that has been given none.
  let name: String?
  let os: String
  /// A text that is the same for all apps on the machine, or nil if the machine has no id.
  let id: String?

  package init(name: String?, os: String, id: String? = nil) {
    self.id = id
    self.name = name
    self.os = os
  }
}
