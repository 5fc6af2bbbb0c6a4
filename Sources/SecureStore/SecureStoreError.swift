public import FoundationEssentials
import Glibc

/// The reason why an operation on a store, one of its files or one of its databases failed.
public struct SecureStoreError: LocalizedError, Equatable, CustomStringConvertible {
  /// The causes that a caller may want to tell apart.
  public enum Kind: Sendable {
    /// There is no such store, file or folder.
    case notFound
    /// The store or the item exists already.
    case alreadyExists
    /// A folder stands where a file is needed.
    case isDirectory
    /// A file stands where a folder is needed.
    case notDirectory
    /// A path, password, offset or parameter can't be used, a column doesn't fit its type, or the handle's mode
    /// forbids the operation.
    case invalidArgument
    /// A size is past its limit.
    case tooLarge
    /// The password is not the store's.
    case wrongPassword
    /// The store is locked, or has been since the handle, cursor or transaction was opened.
    case locked
    /// The store has been wiped or deleted, by this process or another.
    case wiped
    /// The handle or database has been closed.
    case closed
    /// What is on disk has been altered, cut off, exchanged or lost.
    case damaged
    /// The store or database has a format or a migration that this version doesn't know, or a simulated store is taken for a real one.
    case unsupportedFormat
    /// The disk, a quota or the limit on a file's size leaves no room.
    case diskFull
    /// Another writer held on for longer than the timeout.
    case busy
    /// A statement would break a constraint of the database.
    case constraint
    /// SQLite refused a statement for another reason.
    case sql
    /// The operating system refused or failed.
    case system
  }

  /// What a password policy has to do with an error. `Kind` is released, and so can't say it.
  package enum PolicyCause: Sendable {
    case passwordRefused
    case needsUnlockKey
    case wipedForWrongPasswords
    case notRecoverable
  }

  /// The cause, for a program.
  public let kind: Kind
  package private(set) var policyCause: PolicyCause?
  /// The cause, for a person. It may quote a path or a part of a statement.
  public let description: String

  /// The same as `description`, which makes it the error's `localizedDescription`.
  public var errorDescription: String? { description }

  /// Makes an error, such as for a test of how an app shows it.
  public init(_ kind: Kind, _ description: String) {
    self.kind = kind
    self.description = description
  }

  /// Creates the error for a system call that has just failed. `action` completes "cannot".
  init(code: Int32 = errno, failingTo action: @autoclosure () -> String) {
    let reason = "cannot \(action()): \(String(cString: strerror(code)))"
    self =
      [ENOSPC, EDQUOT, EFBIG].contains(code) ? Self(.diskFull, "the disk is full; \(reason)") : Self(.system, reason)
  }

  private init(_ kind: Kind, _ cause: PolicyCause, _ description: String) {
    self.init(kind, description)
    policyCause = cause
  }

  static let wrongPassword = Self(.wrongPassword, "the password is wrong")
  static let needsUnlockKey = Self(
    .locked, .needsUnlockKey,
    "the store is locked, by an administrator or after too many wrong passwords, and needs an unlock key")
  static let wipedForWrongPasswords = Self(
    .wiped, .wipedForWrongPasswords, "the store has been wiped after too many wrong passwords")
  static let notRecoverable = Self(
    .invalidArgument, .notRecoverable,
    "the password can't be recovered, since the administrator did not allow that when the device was last in use")
  static let foreignKeyPart = Self(.damaged, "the gateway's part of the key does not fit this store")

  static func passwordRefused(_ reason: String) -> Self {
    Self(.invalidArgument, .passwordRefused, reason)
  }

  static let locked = Self(.locked, "the store is locked")
  static let wiped = Self(.wiped, "the store has been wiped")

  static func damaged(_ what: String, _ how: String) -> Self {
    Self(.damaged, "\(what) is damaged: \(how)")
  }
}
