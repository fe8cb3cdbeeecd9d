//! This module decides whether a failed request is sent again, and after how long.

use std::time::Duration;

use reqwest::StatusCode;

use super::error::RequestError;

/// A failure that is no outage is retried this often, unless the config says otherwise.
pub const USUAL_RETRIES: u32 = 4;
/// An outage is waited out until the waits add up to this.
const MAX_OUTAGE_WAIT: Duration = Duration::from_secs(360);
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A rate limit lasts longer than other passing failures.
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait gets no retry.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// This counts the retries of one request.
#[derive(Default)]
pub struct Retries {
    /// The config's `max_retries`, which counts failures of every kind.
    limit: Option<u32>,
    pub made: u32,
    /// These followed a failure that was no outage.
    after_faults: u32,
    waited: Duration,
}

impl Retries {
    pub fn new(limit: Option<u32>) -> Self {
        Self { limit, ..Self::default() }
    }

    /// How long to wait before the next try, or `None` to give up. An outage is an overload, a rate limit or a lost
    /// network: a failure that ends by itself, and that costs nothing to try again.
    pub fn next_wait(&mut self, error: &RequestError, is_outage: bool) -> Option<Duration> {
        let may_retry = match self.limit {
            Some(limit) => self.made < limit,
            None if is_outage => self.waited < MAX_OUTAGE_WAIT || self.made < USUAL_RETRIES,
            None => self.after_faults < USUAL_RETRIES,
        };
        let wait = Some(self.wait_after(error)).filter(|wait| may_retry && *wait <= LONGEST_RETRY_AFTER)?;
        self.made += 1;
        self.after_faults += u32::from(!is_outage);
        self.waited += wait;
        Some(wait)
    }

    fn wait_after(&self, error: &RequestError) -> Duration {
        let (asked, status) = match error {
            RequestError::Api(api_error) => (api_error.retry_after, api_error.status),
            _ => (None, None),
        };
        let backoff = |first: Duration, doublings| {
            // The jitter keeps tasks that failed together from trying again together.
            let longest = first.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_BACKOFF);
            longest.mul_f64(1.0 - fastrand::f64() / 4.0)
        };
        match (asked, self.made.checked_sub(USUAL_RETRIES)) {
            // A server that keeps asking for a few milliseconds would otherwise get thousands of requests.
            (Some(asked), Some(beyond)) if self.limit.is_none() => asked.max(backoff(FIRST_WAIT, beyond)),
            (Some(asked), _) => asked,
            (None, _) if status == Some(StatusCode::TOO_MANY_REQUESTS) => backoff(FIRST_RATE_LIMIT_WAIT, self.made),
            (None, _) => backoff(FIRST_WAIT, self.made),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::api_error::ApiError;

    fn waits(limit: Option<u32>, message: &str, is_outage: bool) -> Vec<Duration> {
        let (mut retries, error) = (Retries::new(limit), RequestError::Api(ApiError::of_event(message)));
        std::iter::from_fn(|| retries.next_wait(&error, is_outage)).collect()
    }

    #[test]
    fn an_outage_is_waited_out_for_six_minutes_in_few_requests() {
        for message in ["overloaded", "Please try again in 0ms.", "Please try again in 25s."] {
            let waits = waits(None, message, true);
            assert!((360..400).contains(&waits.iter().sum::<Duration>().as_secs()), "{message}");
            assert!(waits.len() < 30, "{message}");
        }
    }

    #[test]
    fn other_failures_and_a_configured_limit_are_counted() {
        assert_eq!(waits(None, "bad", false).len(), 4);
        assert_eq!(waits(Some(2), "overloaded", true).len(), 2);
        assert_eq!(waits(Some(50), "bad", false).len(), 50);
    }
}
