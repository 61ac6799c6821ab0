//! The ways of writing a number, date or time that every server reads as people do.

/// The digits of `20210304`, and of `20210304050607`.
const COMPACT_DATE_LENGTHS: [usize; 2] = [8, 14];

pub fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

pub fn is_number(text: &[u8]) -> bool {
    let has_no_word = text.iter().all(|byte| b"0123456789+-.eE".contains(byte));
    has_no_word && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

/// A spreadsheet writes a long number with an exponent, and has lost its last digits by then.
pub fn fits(number: &[u8], places: usize) -> bool {
    let has_exponent = number.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
    !has_exponent && places_after_point(number) <= places
}

/// Zeros at the end do not count.
fn places_after_point(text: &[u8]) -> usize {
    let Some(point) = text.iter().position(|&byte| byte == b'.') else {
        return 0;
    };
    let digits = text[point + 1..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    let significant = digits.enumerate().filter(|(_, digit)| **digit != b'0');
    significant.last().map_or(0, |(index, _)| index + 1)
}

pub fn second_places(time: &[u8]) -> usize {
    match time.iter().position(|&byte| byte == b':') {
        Some(colon) => places_after_point(&time[colon..]),
        None => 0,
    }
}

/// A day that starts with its year, and perhaps a time. MySQL would convert a time that has a zone.
pub fn is_date(text: &[u8]) -> bool {
    if is_digits(text) {
        return COMPACT_DATE_LENGTHS.contains(&text.len());
    }
    let mut halves = text.splitn(2, |byte| b" T".contains(byte));
    let day = halves.next().unwrap_or_default();
    let numbers: Vec<&[u8]> = day.split(|byte| b"-/.".contains(byte)).collect();
    let [year, month, day] = numbers[..] else {
        return false;
    };
    year.len() == 4
        && is_digits(year)
        && is_short_number(month)
        && is_short_number(day)
        && halves.next().is_none_or(is_clock)
}

pub fn is_time(text: &[u8]) -> bool {
    is_clock(text.strip_prefix(b"-").unwrap_or(text))
}

/// A spreadsheet's `05:06.7` means minutes and seconds, and the server takes it for hours and minutes.
fn is_clock(text: &[u8]) -> bool {
    let numbers: Vec<&[u8]> = text.split(|&byte| byte == b':').collect();
    match numbers[..] {
        [hours, minutes] => is_digits(hours) && is_short_number(minutes),
        [hours, minutes, seconds] => {
            let mut halves = seconds.splitn(2, |&byte| byte == b'.');
            is_digits(hours)
                && is_short_number(minutes)
                && halves.next().is_some_and(is_short_number)
                && halves.next().is_none_or(is_digits)
        }
        _ => false,
    }
}

fn is_short_number(text: &[u8]) -> bool {
    is_digits(text) && text.len() <= 2
}

#[cfg(test)]
mod tests {
    use super::{is_date, is_time};

    #[test]
    fn only_what_has_one_reading_is_a_date_or_time() {
        let dates = [
            "2021-03-04",
            "2021/3/4 5:06",
            "2021-03-04T05:06:07.5",
            "0000-00-00 00:00:00",
            "20210304",
        ];
        for date in dates {
            assert!(is_date(date.as_bytes()), "{date}");
        }
        let others = [
            "21-03-04",
            "210304",
            "2021-03",
            "2021-03-04 05.06.07.891",
            "2021-03-04 05:06:07+02:00",
            "2021-03-04 5:06 PM",
            "",
        ];
        for other in others {
            assert!(!is_date(other.as_bytes()), "{other}");
        }
        for time in ["5:06", "-838:59:59.000001"] {
            assert!(is_time(time.as_bytes()), "{time}");
        }
        for other in ["05:06.7", "0506", "1:2:3:4", ":5"] {
            assert!(!is_time(other.as_bytes()), "{other}");
        }
    }
}
