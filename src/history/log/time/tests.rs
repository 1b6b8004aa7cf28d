use super::*;

fn best_in(text: &str) -> LogTime {
    let times = LogTime::all_in(text).map(Result::unwrap);
    times.reduce(LogTime::or_better).expect(text)
}

#[test]
fn every_form_is_ordered_in_utc() {
    for (text, at) in [
        ("E0229 10:00:01.250000 1 a.go:1]", "2000-02-29T10:00:01.25"),
        ("Mar  1 10:00:01 node unit[1]:", "2000-03-01T10:00:01"),
        (
            "Mar 01 10:00:02 n u: I0301 10:00:01.5",
            "2000-03-01T10:00:01.5",
        ),
        (
            "2026-03-01T10:00:01.5Z I0301 12:00:01.4",
            "2026-03-01T10:00:01.5",
        ),
        (
            "2026-03-01T12:00:02+0200 n u: I0301 12:00:01.4",
            "2026-03-01T10:00:01.4",
        ),
        ("time=2026-03-01T10:00:01-03:30", "2026-03-01T13:30:01"),
        ("2026/03/01 10:00:01,125 INFO", "2026-03-01T10:00:01.125"),
        ("1.7723592015e+09\tINFO", "2026-03-01T10:00:01.5"),
        ("3/2/2026, 1:00:10.000 PM", "2026-03-02T13:00:10"),
        ("3/2/2026, 12:00:10\u{202f}AM UTC", "2026-03-02T00:00:10"),
        ("2026-03-02 01:00:10 PM", "2026-03-02T13:00:10"),
        ("2026-03-02 13:00:10 -0800 PST", "2026-03-02T21:00:10"),
        ("2026-03-02 13:00:10 CEST GET", "2026-03-02T11:00:10"),
        ("2026-03-02 13:00:10 POST /", "2026-03-02T13:00:10"),
        ("2026-03-02 13:00:10 GMT+1", "2026-03-02T12:00:10"),
        ("2026-03-02 13:00:10 (UTC+09:00)", "2026-03-02T04:00:10"),
        ("2026-03-02 13:00:10 -03 INFO", "2026-03-02T16:00:10"),
        ("2026-03-02 01:00:10 p.m. INFO", "2026-03-02T13:00:10"),
        ("1772359201.500000 n u[1]:", "2026-03-01T10:00:01.5"),
        ("02.03.2026 13:00:10", "2026-03-02T13:00:10"),
        ("13/03/2026 13:00", "2026-03-13T13:00:00"),
        ("Mar 1, 2026 @ 10:00:00.500", "2026-03-01T10:00:00.5"),
        ("March 1, 2026 at 10:00:00 pm", "2026-03-01T22:00:00"),
        ("[01/Mar/2026:10:00:00 +0100]", "2026-03-01T09:00:00"),
    ] {
        assert_eq!(best_in(text).at.to_string(), at, "{text}");
    }
}

#[test]
fn a_time_that_is_impossible_or_could_mean_two_things_is_not_used() {
    let [two_dates, zone, unreadable]: [fn(_) -> _; 3] =
        [BadTime::TwoDates, BadTime::Zone, BadTime::Unreadable];
    for (text, problem) in [
        ("03/07/2026, 10:19:00", two_dates),
        ("3/7/2026, 1:19:00 pm", two_dates),
        ("2026-03-01 10:00:00 CST", zone),
        ("2026-03-01 10:00:00 Europe/Berlin", zone),
        ("Feb 30 10:00:00", unreadable),
        ("2026-03-01T25:00:00Z", unreadable),
        ("9999-12-31T23:00:00-09:00", unreadable),
        ("1.77236E+12", unreadable),
        ("46082.4", unreadable),
        ("1e300", unreadable),
        ("yesterday", unreadable),
    ] {
        assert_eq!(LogTime::of_field(text), Err(problem(text.to_owned())));
    }
}

#[test]
fn an_earlier_time_is_written_in_the_same_style() {
    for (text, earlier) in [
        ("I0301 10:00:01.250000", "0301 09:59:59.750000"),
        ("Mar 01 10:00:01", "Mar 01 09:59:59.500"),
        ("2026-03-01T10:00:01Z", "2026-03-01T09:59:59.500000Z"),
        (
            "2026-03-01T10:00:01+05:30",
            "2026-03-01T09:59:59.500000+05:30",
        ),
    ] {
        let time = best_in(text).earlier_by(SignedDuration::from_millis(1500));
        assert_eq!(time.shown, earlier);
    }
}
