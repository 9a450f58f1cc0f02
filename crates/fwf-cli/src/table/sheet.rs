//! One sheet of an xlsx workbook as comma-separated text, a line for each row.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::{CellKind, Spelling};
use crate::words::{list, printable, quoted, shortened};

/// Sheets are streamed, so they may be large.
const MAX_SHEET_BYTES: u64 = 1 << 30;
/// The other parts, such as shared strings, are held in memory.
const MAX_OTHER_BYTES: u64 = 128 << 20;
/// Counts empty cells left of a filled one, which cost nothing in the workbook.
const MAX_CELLS: usize = 50_000_000;
/// One shared string can be repeated in every cell.
const MAX_CELL_CHARS: usize = 200;
/// A sheet with fewer rows of values is a cover or notes, if another has more.
const TABLE_ROWS: usize = 10;

type Workbook = Xlsx<BufReader<File>>;

/// The sheet of this name or position, or else the only one with a table.
pub fn extract(file: File, wanted: Option<&str>) -> Result<(String, File)> {
    const DAMAGED: &str = "this is a zip archive, but not a readable xlsx workbook";
    check_unpacked_size(ZipArchive::new(BufReader::new(&file)).context(DAMAGED)?)?;
    let mut workbook = Workbook::new(BufReader::new(file)).context(DAMAGED)?;
    let name = match wanted {
        Some(wanted) => find(&workbook.sheet_names(), wanted)?,
        None => only_table(&mut workbook)?,
    };
    let file = tempfile::tempfile()?;
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(&file);
    each_row(&mut workbook, &name, |row| {
        writer.write_record(row)?;
        Ok(true)
    })?;
    writer.flush()?;
    drop(writer);
    Ok((printable(&name), file))
}

fn check_unpacked_size(mut archive: ZipArchive<BufReader<&File>>) -> Result<()> {
    const TOO_LARGE: &str = "the workbook unpacks to more than 1 GiB of sheets or 128 MiB of \
                             other parts; save the sheet as CSV";
    let (mut sheets, mut others) = (MAX_SHEET_BYTES, MAX_OTHER_BYTES);
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let is_sheet = part.name_raw().starts_with(b"xl/worksheets/");
        let room = if is_sheet { &mut sheets } else { &mut others };
        let stated = part.size();
        *room = room.checked_sub(stated).context(TOO_LARGE)?;
        let actual = io::copy(&mut part.take(stated + 1), &mut io::sink())?;
        ensure!(actual == stated, "the workbook is damaged: a part is not of its stated size");
    }
    Ok(())
}

fn find(names: &[String], wanted: &str) -> Result<String> {
    let by_name = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
    let by_position = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    by_name.or_else(by_position).cloned().with_context(|| {
        let names = list(names.iter().map(|name| quoted(name)));
        format!("there is no sheet {}; the sheets are {names}", quoted(wanted))
    })
}

fn only_table(workbook: &mut Workbook) -> Result<String> {
    let spelling = Spelling::default();
    let mut sizes = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let mut rows = 0;
            each_row(workbook, &sheet.name, |row| {
                rows +=
                    usize::from(row.iter().any(|cell| CellKind::of(cell, &spelling).is_value()));
                Ok(rows < TABLE_ROWS)
            })?;
            sizes.push((sheet.name, rows));
        }
    }
    let most = sizes.iter().map(|&(_, rows)| rows).max().unwrap_or(0);
    sizes.retain(|&(_, rows)| rows == most && rows > 0);
    match sizes.as_slice() {
        [] => bail!("no sheet of the workbook has numbers"),
        [(name, _)] => Ok(name.clone()),
        several => bail!(
            "several sheets have tables: {}; choose one with --sheet",
            list(several.iter().map(|(name, _)| quoted(name)))
        ),
    }
}

/// Visits rows from the first, empty ones too, for as long as `visit` returns true.
fn each_row(
    workbook: &mut Workbook,
    name: &str,
    mut visit: impl FnMut(&[String]) -> Result<bool>,
) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let (mut row, mut row_index, mut total) = (Vec::new(), 0, 0);
    while let Some(cell) = cells.next_cell()? {
        let ((at, column), text) = (cell.get_position(), text(cell.get_value()));
        if text.is_empty() {
            continue;
        }
        ensure!(at >= row_index, "the workbook is damaged: its rows are out of order");
        while row_index < at {
            if !visit(&row)? {
                return Ok(());
            }
            total += row.len().max(1);
            ensure!(total <= MAX_CELLS, "the sheet spans more than {MAX_CELLS} cells");
            row.clear();
            row_index += 1;
        }
        row.resize(row.len().max(column as usize + 1), String::new());
        row[column as usize] = text;
    }
    visit(&row).map(drop)
}

fn text(value: &DataRef) -> String {
    let clean = |text: &str| printable(&shortened(text, MAX_CELL_CHARS));
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => crate::words::Exact(*number).to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => clean(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            clean(text)
        }
    }
}

fn time_text(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
    if time.as_f64() < 1.0 { clock } else { format!("{year:04}-{month:02}-{day:02} {clock}") }
}
