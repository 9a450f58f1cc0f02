//! Small files, each untidy in one way, and what must be read from them.

mod cells;
mod layout;
mod noise;
mod published;
mod times;
mod workbooks;

use anyhow::Result;
use clap::Parser;
use tempfile::NamedTempFile;

use super::{ReadOptions, Recording, Schema};

const NAN: f64 = f64::NAN;

fn reading(flags: &str) -> ReadOptions {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        reading: ReadOptions,
    }
    Line::parse_from(["fwf"].into_iter().chain(flags.split_whitespace())).reading
}

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<(Recording, Schema)> {
    reading(flags).read_first(file(bytes).path())
}

/// Reads `later` as a command would after a fit on `first`.
fn read_after(first: &str, later: &str) -> Result<Recording> {
    reading("").read_like(file(later).path(), &read(first, "")?.1)
}

fn labels(recording: &Recording) -> Vec<String> {
    (0..recording.timeline.rows()).map(|row| recording.timeline.label(row)).collect()
}

#[track_caller]
fn assert_reads(bytes: impl AsRef<[u8]>, flags: &str, expected: &[f64]) -> (Recording, Schema) {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let (recording, schema) =
        read(bytes, flags).unwrap_or_else(|error| panic!("{error:#}\n{text}"));
    assert_eq!(format!("{:?}", recording.target), format!("{expected:?}"), "\n{text}");
    (recording, schema)
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, phrases: &[&str]) {
    let message = format!("{:#}", result.err().expect("the file was accepted"));
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in: {message}");
    }
}
