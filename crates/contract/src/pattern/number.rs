//! Compares JSON's numbers by what they are worth, however they are written.

use serde_json::Value;

/// A number as its sign, its digits without zeros at either end, and a power of ten. `-1.50` is
/// `(true, "15", -1)`.
fn decimal(value: &Value) -> Option<(bool, String, i64)> {
    let text = value.as_number()?.as_str();
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{}{fraction}", whole.trim_start_matches('-'));
    let significant = all.trim_end_matches('0');
    let shift = (all.len() - significant.len()) as i64 - fraction.len() as i64;
    Some(match significant.trim_start_matches('0') {
        "" => (false, String::new(), 0),
        digits => (
            text.starts_with('-'),
            digits.to_owned(),
            exponent.parse::<i64>().ok()?.checked_add(shift)?,
        ),
    })
}

/// Whether `value` is a whole number, as `5`, `5.0` and `5e3` are.
pub(super) fn is_whole(value: &Value) -> bool {
    value.is_i64() || decimal(value).is_some_and(|(.., power)| power >= 0)
}

/// JSON's equality: `1.0` is `1`. An integer is compared exactly. Two fractions are equal if they
/// stand for the same double, since languages print one with different numbers of digits.
pub(super) fn equal(a: &Value, b: &Value) -> bool {
    let (Value::Number(one), Value::Number(other)) = (a, b) else { return a == b };
    match [one, other].map(|it| it.as_str().contains(['.', 'e', 'E'])) {
        _ if one == other => true,
        [true, true] => one.as_f64().is_some() && one.as_f64() == other.as_f64(),
        _ => decimal(a).is_some_and(|it| Some(it) == decimal(b)),
    }
}

/// The order of two numbers or two texts.
pub fn order(a: &Value, b: &Value) -> std::cmp::Ordering {
    match (a.as_i64().zip(b.as_i64()), a.as_f64().zip(b.as_f64())) {
        (Some((a, b)), _) => a.cmp(&b),
        (_, Some((a, b))) => a.total_cmp(&b),
        _ => a.as_str().cmp(&b.as_str()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_equal_by_their_worth() {
        for (a, b, expected) in [
            ("1", "1.0", true),
            ("1500", "1.5e3", true),
            ("0", "-0.0", true),
            ("0.1", "0.10000000000000001", true),
            ("9007199254740993", "9007199254740992.0", false),
            ("100000000000000000000001", "100000000000000000000000", false),
            ("1", "1.0000000000000000001", false),
            ("1", "-1", false),
            ("1", "1e99999999999999999999", false),
            ("1", "\"1\"", false),
        ] {
            let [a, b] = [a, b].map(|it| it.parse::<Value>().unwrap());
            assert_eq!([equal(&a, &b), equal(&b, &a)], [expected; 2], "{a} and {b}");
        }
    }
}
