//! Time zones, by the names that Java accepts.

use chrono::{Datelike, LocalResult, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::iso::value_of;
use super::offset::OffsetForm;
use super::{DAY, SECOND, clock, out_of_range};
use crate::{Result, SparkError, error};

/// Java's old short names for regions.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo \
    AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns CST=America/Chicago \
    CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris IET=America/Indiana/Indianapolis IST=Asia/Kolkata \
    JST=Asia/Tokyo MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh EST=-05:00 MST=-07:00 \
    HST=-10:00";

/// A time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Zone {
    /// This many seconds east of Greenwich.
    Fixed(i32),
    /// A place, with its changes of the clocks.
    Region(Tz),
}

impl Zone {
    /// UTC.
    pub const UTC: Self = Self::Fixed(0);

    /// The zone with a name such as `Europe/Berlin`, `UTC` or `+05:30`.
    pub fn named(name: &str) -> Result<Self> {
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let long = || SHORT_NAMES.split(' ').find_map(|pair| pair.split_once('=').filter(|pair| pair.0 == name));
        match (name, offset) {
            ("Z", _) | (_, Some("")) => Some(Self::UTC),
            _ if name.len() == 3
                && let Some((_, long)) = long() =>
            {
                return Self::named(long);
            }
            _ => Self::of_offset(offset.unwrap_or(name)).or_else(|| name.parse().ok().map(Self::Region)),
        }
        .ok_or_else(|| {
            error!(InvalidTimeZone, "'{name}' is not a time zone; use a name like Europe/Berlin, or +01:00")
                .with("timeZone", name)
        })
    }

    pub(super) fn of_offset(text: &str) -> Option<Self> {
        // Each timestamp of a file may have this form.
        if let [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] = *text.as_bytes()
            && let (Some(hours @ ..18), Some(minutes @ ..60)) = (value_of(&[h1, h2]), value_of(&[m1, m2]))
        {
            let seconds = (3600 * hours + 60 * minutes) as i32;
            return Some(Self::Fixed(if sign == b'-' { -seconds } else { seconds }));
        }
        let digits = text
            .strip_prefix(['+', '-'])
            .filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))?;
        let fields: Vec<&str> = match digits.len() {
            4 | 6 if !digits.contains(':') => (0..digits.len()).step_by(2).map(|at| &digits[at..at + 2]).collect(),
            _ => digits.split(':').collect(),
        };
        // Only without seconds may the minutes have one digit.
        if fields.len() > 2 && fields[1..].iter().any(|field| field.len() != 2) {
            return None;
        }
        let mut seconds = 0;
        for (at, field) in fields.iter().enumerate() {
            seconds += field.parse::<i32>().ok().filter(|&n| n < 60 && field.len() <= 2)? * [3600, 60, 1].get(at)?;
        }
        (seconds <= 18 * 3600).then_some(Self::Fixed(if text.starts_with('-') { -seconds } else { seconds }))
    }

    /// The seconds by which its clocks are ahead of UTC at an instant.
    #[inline]
    pub fn offset(self, instant: i64) -> Result<i32> {
        match self {
            Self::Fixed(seconds) => Ok(seconds),
            // Most containers have this zone.
            Self::Region(Tz::Etc__UTC) => Ok(0),
            Self::Region(region) => offset_at_instant(region, instant),
        }
    }

    /// What its clocks show at an instant.
    #[inline]
    pub fn local(self, instant: i64) -> Result<i64> {
        instant.checked_add(i64::from(self.offset(instant)?) * SECOND).ok_or_else(out_of_range)
    }

    /// When its clocks show a time. Of two such instants it is the first, and a skipped time moves on by the gap.
    #[inline]
    pub fn instant(self, local: i64) -> Result<i64> {
        let offset = match self {
            Self::Fixed(seconds) => seconds,
            Self::Region(Tz::Etc__UTC) => 0,
            Self::Region(region) => offset_at_local(region, local)?,
        };
        local.checked_sub(i64::from(offset) * SECOND).ok_or_else(out_of_range)
    }

    /// Like [`instant`](Self::instant), but of two instants it is the one with the offset that `origin` had.
    #[inline]
    pub fn instant_near(self, local: i64, origin: i64) -> Result<i64> {
        let kept = local.checked_sub(i64::from(self.offset(origin)?) * SECOND).ok_or_else(out_of_range)?;
        if self.local(kept)? == local { Ok(kept) } else { self.instant(local) }
    }
}

fn offset_at_instant(region: Tz, instant: i64) -> Result<i32> {
    Ok(region.offset_from_utc_datetime(&tabled(clock(instant)?)).fix().local_minus_utc())
}

fn offset_at_local(region: Tz, local: i64) -> Result<i32> {
    match region.offset_from_local_datetime(&tabled(clock(local)?)) {
        LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => Ok(offset.fix().local_minus_utc()),
        LocalResult::None => offset_at_instant(region, local - DAY),
    }
}

/// The tables of changes end with 2099, so a later year borrows from an earlier one that has the same calendar.
pub(super) fn tabled(time: NaiveDateTime) -> NaiveDateTime {
    let calendar = |year| NaiveDate::from_ymd_opt(year, 1, 1).map(|day| (day.weekday(), day.leap_year()));
    let twin = || (2070..2099).find(|&year| calendar(year) == calendar(time.year()));
    (time.year() > 2098).then(twin).flatten().and_then(|year| time.with_year(year)).unwrap_or(time)
}

impl Default for Zone {
    fn default() -> Self {
        Self::UTC
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        match zone {
            Zone::Fixed(0) => "UTC".into(),
            Zone::Fixed(seconds) => OffsetForm::FULL.show(seconds),
            Zone::Region(zone) => zone.name().into(),
        }
    }
}

impl TryFrom<String> for Zone {
    type Error = SparkError;

    fn try_from(name: String) -> Result<Self> {
        Self::named(&name)
    }
}
