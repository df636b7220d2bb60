//! Durations as people type and read them.

use jiff::{SignedDuration, Span, SpanRelativeTo};

const MAX_DAYS: i64 = 3650;

/// Reads `90m`, `1h30m`, `1.5h`, `2 days` and the like.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let span = text.trim().to_lowercase().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    match duration {
        Ok(duration) if duration.as_secs() < 1 => Err(format!("`{text}` is less than a second")),
        Ok(duration) if duration.as_hours() > MAX_DAYS * 24 => {
            Err(format!("`{text}` is more than {MAX_DAYS} days"))
        }
        Ok(duration) => Ok(duration),
        Err(_) => Err(format!("`{text}` is not a duration; write one like 30m, 1h30m or 2d")),
    }
}

/// At most two units, rounded down.
pub fn brief_duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs().max(0);
    let minutes = seconds / 60;
    let hours = seconds / 3600;
    let days = seconds / 86_400;
    match () {
        _ if minutes == 0 => format!("{seconds}s"),
        _ if hours == 0 => format!("{minutes}m"),
        _ if hours < 10 && minutes % 60 > 0 => format!("{hours}h{}m", minutes % 60),
        _ if days < 2 => format!("{hours}h"),
        _ => format!("{days}d"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for text in ["90m", "1h30m", "1.5h", " 1H 30M ", "90 minutes", "5400s"] {
            assert_eq!(parse_duration(text), Ok(SignedDuration::from_mins(90)), "{text}");
        }
        assert_eq!(parse_duration("2d"), Ok(SignedDuration::from_hours(48)));
        for text in ["", "30", "-5m", "0s", "soon", "1 month", "9999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_shown_briefly() {
        let shown =
            [-5, 59, 60, 3600, 5400, 40_000, 200_000].map(|s| brief_duration(SignedDuration::from_secs(s)));
        assert_eq!(shown, ["0s", "59s", "1m", "1h", "1h30m", "11h", "2d"]);
    }
}
