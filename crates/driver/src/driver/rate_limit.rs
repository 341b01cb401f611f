//! Decides how long to wait when an app answers 429.

use std::time::Duration;

use blindgate_contract::Response;

/// The longest that one request waits in all. It outlasts a limit that counts by the minute.
const PATIENCE: Duration = Duration::from_secs(70);
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

pub(super) const STILL_LIMITED: &str = "the app answers 429 for longer than the 70 s that the gate waits; raise its rate limit for the gate";

/// How long to wait before the next try, after `waited` so far. None if that would take too long. `now` is
/// in Unix seconds.
pub(super) fn next_wait(refusal: &Response, waited: Duration, now: i64) -> Option<Duration> {
    let left = PATIENCE.checked_sub(waited).filter(|it| !it.is_zero())?;
    let asked = refusal.header("retry-after").and_then(|text| {
        let until = || Some(jiff::fmt::rfc2822::parse(&text).ok()?.timestamp().as_second() - now);
        let seconds = text.trim().parse::<f64>().ok().or_else(|| Some(until()? as f64))?;
        Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
    });
    match asked {
        Some(asked) => Some(asked.max(SHORTEST_WAIT)).filter(|it| *it <= left),
        // Each wait is as long as all before it.
        None => Some(waited.max(SHORTEST_WAIT).min(left)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(retry_after: Option<&str>) -> Vec<f64> {
        let headers = retry_after.map(|it| (http::header::RETRY_AFTER, it.parse().unwrap()));
        let (refusal, mut waited) =
            (Response::new(429, headers.into_iter().collect(), &[]), Duration::ZERO);
        let next = || next_wait(&refusal, waited, 0).inspect(|it| waited += *it);
        std::iter::from_fn(next).map(|it| it.as_secs_f64()).collect()
    }

    #[test]
    fn it_waits_as_long_as_it_is_asked_to_and_not_for_ever() {
        assert_eq!(waits(Some("30")), [30.0, 30.0]);
        assert_eq!(waits(Some("Thu, 01 Jan 1970 00:00:40 GMT")), [40.0]);
        assert_eq!(waits(Some("3600")), [0.0; 0]);
        assert_eq!(waits(Some("0")).len(), 280);
        assert_eq!(waits(None), [0.25, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 6.0]);
        assert_eq!(waits(Some("soon")), waits(None));
    }
}
