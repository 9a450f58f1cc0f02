//! Opens a workbook, and refuses one that unpacks to too large a size.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

use anyhow::{Context, Result, ensure};
use calamine::{Ods, Reader, Sheets, Xls, Xlsx};
use zip::ZipArchive;

/// Sheets are streamed, so they may be large.
const MAX_SHEET_BYTES: u64 = 1 << 30;
/// The other parts, such as shared strings, are held in memory.
const MAX_OTHER_BYTES: u64 = 128 << 20;

/// The part of an ods file that has its sheets.
const ODS_CONTENT: &str = "content.xml";

pub type Workbook = Sheets<BufReader<File>>;

pub fn is_workbook(archive: &ZipArchive<&File>) -> bool {
    ["_rels/.rels", ODS_CONTENT].iter().any(|part| archive.index_for_name(part).is_some())
}

pub fn open(file: File, is_zipped: bool) -> Result<Workbook> {
    if !is_zipped {
        let workbook = Xls::new(BufReader::new(file)).map(Sheets::Xls);
        return workbook
            .context("this workbook is damaged or has a password; save it as plain xlsx");
    }
    let archive = ZipArchive::new(&file)?;
    let is_ods = archive.index_for_name(ODS_CONTENT).is_some();
    check_unpacked_size(archive)?;
    if is_ods {
        Ods::new(BufReader::new(file))
            .map(Sheets::Ods)
            .context("this is not a readable ods workbook")
    } else {
        Xlsx::new(BufReader::new(file))
            .map(Sheets::Xlsx)
            .context("this is not a readable xlsx workbook")
    }
}

fn check_unpacked_size(mut archive: ZipArchive<&File>) -> Result<()> {
    const TOO_LARGE: &str = "the workbook unpacks to more than 1 GiB of sheets or 128 MiB of \
                             other parts; save the sheet as CSV";
    let (mut sheets, mut others) = (MAX_SHEET_BYTES, MAX_OTHER_BYTES);
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let name = part.name_raw();
        let is_sheet = name.starts_with(b"xl/worksheets/") || name == ODS_CONTENT.as_bytes();
        let room = if is_sheet { &mut sheets } else { &mut others };
        let stated = part.size();
        *room = room.checked_sub(stated).context(TOO_LARGE)?;
        let actual = io::copy(&mut part.take(stated + 1), &mut io::sink())?;
        ensure!(actual == stated, "the workbook is damaged: a part is not of its stated size");
    }
    Ok(())
}
