//! Turns a path into text or a sheet that can be read more than once.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::{sheet::Sheet, workbook};
use crate::formatting::{list, quoted};

/// A pipe or an archive's content is copied to a temporary file, which must not fill the disk.
const MAX_COPIED_BYTES: u64 = 4 << 30;

/// How many bytes at the start of a file are used to guess its encoding.
const HEAD_BYTES: u64 = 1 << 16;

const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const XLS: &[u8] = b"\xd0\xcf\x11\xe0";

/// The first bytes of formats that people may try but that are not supported, so that the error can
/// name the format.
const OTHER_FORMATS: [(&str, &[&[u8]]); 6] = [
    ("Parquet", &[b"PAR1"]),
    ("Arrow", &[b"ARROW1"]),
    ("NetCDF or HDF5", &[b"CDF\x01", b"CDF\x02", b"\x89HDF"]),
    ("JSON", &[b"{\"", b"{\n", b"{\r", b"[{", b"[\n", b"[\r"]),
    ("HTML or XML", &[b"<!DOCTYPE", b"<!doctype", b"<html", b"<table", b"<?xml"]),
    (
        "compressed with neither gzip nor zip",
        &[b"BZh9", b"\xfd7zXZ", b"7z\xbc", b"\x28\xb5\x2f\xfd"],
    ),
];

pub enum Source {
    Text(Text),
    Sheet(Box<Sheet>),
}

impl Source {
    /// Opens a file's content. `member` picks a workbook's sheet, or one of the files in a zip
    /// archive.
    pub fn new(file: File, member: Option<&str>) -> Result<Self> {
        let file = unpacked(file, member)?;
        let head = head(&file)?;
        ensure!(!head.is_empty(), "the file is empty");
        if head.starts_with(ZIP) || head.starts_with(XLS) {
            let workbook = workbook::open(file, head.starts_with(ZIP))?;
            return Ok(Self::Sheet(Box::new(Sheet::choose(workbook, member)?)));
        }
        let matches_any = |starts: &[&[u8]]| starts.iter().any(|start| head.starts_with(start));
        if let Some((name, _)) = OTHER_FORMATS.iter().find(|(_, starts)| matches_any(starts)) {
            bail!("this file is {name}, which cannot be read; save its table as CSV");
        }
        // A few accented letters fit many encodings. Naming a Western domain, `de`, makes the
        // detector prefer Windows-1252.
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&head, false);
        Ok(Self::Text(Text { file, encoding: detector.guess(Some(b"de"), Utf8Detection::Allow) }))
    }
}

pub struct Text {
    file: File,
    encoding: &'static Encoding,
}

impl Text {
    /// The text from its start, as UTF-8. A byte-order mark overrides the guessed encoding.
    pub fn reader(&self) -> io::Result<impl Read + '_> {
        (&self.file).rewind()?;
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding))
            .bom_override(true)
            .strip_bom(true)
            .build(&self.file))
    }
}

/// Opens a file, or standard input for `-`.
pub fn open_rewindable(path: &Path) -> Result<File> {
    if path == "-" {
        return copy(io::stdin().lock());
    }
    let file = File::open(path)?;
    let kind = file.metadata()?.file_type();
    ensure!(!kind.is_dir(), "this is a folder, not a file");
    if kind.is_file() { Ok(file) } else { copy(file) }
}

fn head(mut file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.rewind()?;
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    file.rewind().map(|()| head)
}

/// The file inside an archive, or else the file itself.
fn unpacked(file: File, member: Option<&str>) -> Result<File> {
    let head = head(&file)?;
    if head.starts_with(GZIP) {
        return copy(MultiGzDecoder::new(file)).context("cannot unpack this gzip file");
    }
    if !head.starts_with(ZIP) {
        return Ok(file);
    }
    let mut archive = ZipArchive::new(&file).context("this zip archive or workbook is damaged")?;
    if workbook::is_workbook(&archive) {
        return Ok(file);
    }
    let mut names: Vec<String> = archive.file_names().flatten().map(Into::into).collect();
    // macOS adds hidden files to the archives that it makes.
    names.retain(|name| {
        name.rsplit('/')
            .next()
            .is_some_and(|file_name| !file_name.is_empty() && !file_name.starts_with('.'))
    });
    let chosen = names.iter().find(|name| names.len() == 1 || Some(name.as_str()) == member);
    let chosen = chosen.with_context(|| {
        let names = list(names.iter().map(|name| quoted(name)));
        format!("the zip archive holds {names}; choose one with --sheet")
    })?;
    copy(archive.by_name(chosen)?)
}

fn copy(content: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    let copied = io::copy(&mut content.take(MAX_COPIED_BYTES + 1), &mut file)?;
    ensure!(
        copied <= MAX_COPIED_BYTES,
        "a pipe or an archive may hold at most 4 GiB; pass a plain file"
    );
    Ok(file)
}
