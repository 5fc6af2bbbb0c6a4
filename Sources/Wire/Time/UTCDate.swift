/// A time in UTC, split into the parts of the Gregorian calendar. It computes what `gmtime_r` does, without the C
/// library.
package struct UTCDate: Equatable {
  package let year: Int
  /// The month, from 1 to 12.
  package let month: Int
  /// The day of the month, from 1.
  package let day: Int
  /// The day of the week, from 0 for Sunday.
  package let weekday: Int
  package let hour: Int
  package let minute: Int
  package let second: Int

  package init(unixTime: Int) {
    let (days, secondOfDay) = Self.divideRoundingDown(unixTime, by: 86400)
    hour = secondOfDay / 3600
    minute = secondOfDay / 60 % 60
    second = secondOfDay % 60
    // 1 January 1970 was a Thursday.
    weekday = Self.divideRoundingDown(days + 4, by: 7).remainder

    // Years are counted from 1 March of the year 0, which puts each leap day at the end of its year. The calendar
    // repeats in cycles of 400 years, or 146,097 days.
    let (cycle, dayOfCycle) = Self.divideRoundingDown(days + 719_468, by: 146_097)
    let leapDays = dayOfCycle / 1460 - dayOfCycle / 36524 + dayOfCycle / 146_096
    let yearOfCycle = (dayOfCycle - leapDays) / 365
    let dayOfYear = dayOfCycle - (365 * yearOfCycle + yearOfCycle / 4 - yearOfCycle / 100)
    // From March on, every five months have 153 days.
    let monthsSinceMarch = (5 * dayOfYear + 2) / 153
    day = dayOfYear - (153 * monthsSinceMarch + 2) / 5 + 1
    month = (monthsSinceMarch + 2) % 12 + 1
    year = 400 * cycle + yearOfCycle + (month <= 2 ? 1 : 0)
  }

  private static func divideRoundingDown(_ number: Int, by divisor: Int) -> (quotient: Int, remainder: Int) {
    let (quotient, remainder) = number.quotientAndRemainder(dividingBy: divisor)
    return remainder < 0 ? (quotient - 1, remainder + divisor) : (quotient, remainder)
  }
}
