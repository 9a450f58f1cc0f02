//! Whatever a file holds, the reader returns either an error or a consistent series.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use super::*;

#[rustfmt::skip]
const PIECES: [&str; 44] = [
    ",", ";", "\t", " ", "\n", "\n", "\r", "\r\n", "\"", "#", "\0", "\u{feff}", "é", "€", "-", ".",
    ":", "/", "(", ")", "0", "1", "12", "250", "2024", "1e308", "-1e308", "1e-320", "NA", "-999",
    "date", "year", "month", "hour", "Total", "2024-02-29", "9999-12-31", "01/02/03", "02:30",
    "24:00", "Z", "+25:59", "Q4", "Jan",
];

const TABLES: [&str; 6] = [
    "date,y\n2024-01-31,1\n2024-02-29,5\n2024-03-31,2\n2024-04-30,7\n",
    "year;month;y\n2023;11;1,5\n2023;12;5\n2024;1;2\n2024;2;7\n",
    "time y\n2024-10-27 01:00 1\n2024-10-27 02:00 5\n2024-10-27 02:00 2\n2024-10-27 03:00 7\n",
    "t,y\n0.5,1\n1,5\n1.5,2\n2,7\n",
    "date,y\n9999-12-28,1\n9999-12-29,5\n9999-12-30,2\n9999-12-31,7\n",
    "1\n5\n2\n7\n",
];

const FLAGS: [&str; 7] =
    ["", "", "--target 1", "--time 1", "--time 2 --time 1", "--header 2", "--date-format %Y-%j%"];

fn files() -> impl Strategy<Value = Vec<u8>> {
    let pieces = vec(select(&PIECES[..]), 0..40).prop_map(|pieces| pieces.concat().into_bytes());
    let edits = vec((any::<Index>(), 0..12usize, select(&PIECES[..])), 0..4);
    let damaged = (select(&TABLES[..]), edits).prop_map(|(table, edits)| {
        let mut bytes = table.as_bytes().to_vec();
        for (at, length, item) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), item.bytes());
        }
        bytes
    });
    prop_oneof![1 => vec(any::<u8>(), 0..100), 2 => pieces, 7 => damaged]
}

fn check(recording: &Recording) {
    let timeline = &recording.timeline;
    assert_eq!(recording.target.len(), timeline.len());
    assert!(timeline.calendar().is_none_or(|times| times.len() == timeline.len()));
    assert!(recording.target.iter().all(|value| !value.is_infinite()));
    assert!(labels(recording).iter().all(|label| !label.contains([',', '"'])));
    assert!(timeline.grid.step.size > 0.0 && timeline.grid.step.size.is_finite());
    let _ = timeline.grid.label(timeline.grid.end + 1000);
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_reader_never_panics(bytes in files(), flags in select(&FLAGS[..]), earlier in select(&TABLES[..])) {
        if let Ok((recording, _)) = read(&bytes, flags) {
            check(&recording);
        }
        let (_, schema) = read(earlier, "").unwrap();
        if let Ok(recording) = reading(flags).read_like(file(&bytes).path(), &schema) {
            check(&recording);
        }
    }
}
