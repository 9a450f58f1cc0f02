//! From a path to text that can be read more than once.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::sheet;

/// A pipe is copied to a temporary file, which must not fill the disk.
const MAX_PIPED_BYTES: u64 = 4 << 30;

/// How much of a file shows its encoding.
const HEAD_BYTES: u64 = 1 << 16;

/// A text file, or one sheet of a workbook as comma-separated text.
pub struct Source {
    file: File,
    encoding: &'static Encoding,
    /// The sheet's name, if this is one.
    pub sheet: Option<String>,
}

impl Source {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let mut file = rewindable(path)?;
        let mut head = Vec::new();
        file.rewind()?;
        (&file).take(HEAD_BYTES).read_to_end(&mut head)?;
        ensure!(!head.is_empty(), "the file is empty");

        if head.starts_with(b"PK\x03\x04") {
            let (name, file) = sheet::extract(file, sheet)?;
            return Ok(Self { file, encoding: UTF_8, sheet: Some(name) });
        }
        if head.starts_with(b"\xd0\xcf\x11\xe0") {
            bail!("this is an old or password-protected workbook; save it as plain xlsx or CSV");
        }
        // A few accents fit many encodings, so a Western domain makes Windows-1252 the favourite.
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&head, false);
        Ok(Self { file, encoding: detector.guess(Some(b"de"), Utf8Detection::Allow), sheet: None })
    }

    /// The text from its start, as UTF-8. A byte-order mark overrides the guessed encoding.
    pub fn text(&self) -> io::Result<impl Read + '_> {
        (&self.file).rewind()?;
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding))
            .bom_override(true)
            .strip_bom(true)
            .build(&self.file))
    }
}

fn rewindable(path: &Path) -> Result<File> {
    if path == "-" {
        return spool(io::stdin().lock());
    }
    let file = File::open(path)?;
    let kind = file.metadata()?.file_type();
    ensure!(!kind.is_dir(), "this is a folder, not a file");
    if kind.is_file() { Ok(file) } else { spool(file) }
}

fn spool(pipe: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    let copied = io::copy(&mut pipe.take(MAX_PIPED_BYTES + 1), &mut file)?;
    ensure!(copied <= MAX_PIPED_BYTES, "a pipe may carry at most 4 GiB; pass a file instead");
    Ok(file)
}
