//! The rows of one sheet of a workbook.
//!
//! A number or a date is read from the value that the workbook stores. It is also given a text,
//! which is used to classify the cell and to show it in column names and messages.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Sheets, Style};
use jiff::SignedDuration;

use super::{Cell, ParseOptions, Row, TypedValue, workbook::Workbook};
use crate::{
    formatting::{Exact, list, printable, quoted, rounded, shortened},
    time::DayNumbers,
};

/// The most cells in a sheet. This counts the empty cells to the left of a filled one, which take
/// no space in the workbook but must be created here.
const MAX_CELLS: usize = 50_000_000;
/// Cells are cut to this length, because a small workbook can repeat one huge shared string in
/// every cell.
const MAX_CELL_CHARS: usize = 200;
/// A sheet with fewer rows of values than this is taken for a cover or notes, if another sheet has
/// more.
const TABLE_ROWS: usize = 10;

/// The text of a formula that has no stored value.
pub const UNCOMPUTED: &str = "#FORMULA!";

/// A row and a column, both counted from 0.
type CellAddress = (u32, u32);

/// The cells that are formatted as percentages. The majority decides for a whole column, so that
/// the column has one scale even if some cells have lost their format.
#[derive(Default)]
struct Percentages {
    cells: HashSet<CellAddress>,
    /// For each column, how many more of its numbers are shown in percent than are not.
    majorities: HashMap<u32, i64>,
}

pub struct Sheet {
    pub name: String,
    pub day_numbers: DayNumbers,
    /// This is `None` for xls and ods files, whose number formats cannot be read.
    percentages: Option<Percentages>,
    workbook: Mutex<Workbook>,
}

impl Sheet {
    /// Opens the sheet with this name or position, or else the only sheet that has a table.
    pub fn choose(workbook: Workbook, wanted: Option<&str>) -> Result<Self> {
        let day_numbers = DayNumbers::new(match &workbook {
            Sheets::Xlsx(book) => book.has_1904_epoch(),
            Sheets::Xls(book) => book.has_1904_epoch(),
            _ => false,
        });
        let (names, all) = (workbook.sheet_names(), workbook.sheets_metadata().to_vec());
        let mut sheet =
            Self { name: String::new(), day_numbers, percentages: None, workbook: workbook.into() };
        sheet.name = match wanted {
            Some(wanted) => find(&names, wanted)?,
            None => sheet.only_table(all)?,
        };
        sheet.percentages = sheet.find_percentages()?;
        Ok(sheet)
    }

    pub fn hides_percentages(&self) -> bool {
        self.percentages.is_none()
    }

    /// Visits the rows that have a cell, for as long as `visit` returns true.
    pub fn each_row(&self, mut visit: impl FnMut(&Row) -> Result<bool>) -> Result<()> {
        let (mut row, mut cells, mut goes_on) = (Row::default(), 0, true);
        self.each_cell(|position, value| {
            let (line, (text, typed)) = (u64::from(position.0) + 1, self.content(position, value));
            if text.is_empty() {
                return Ok(true);
            }
            if line > row.line {
                cells += row.len();
                ensure!(cells <= MAX_CELLS, "the sheet spans more than {MAX_CELLS} cells");
                goes_on = row.line == 0 || visit(&row)?;
                row.restart(line, line - row.line - 1);
            }
            let skipped = (position.1 as usize).checked_sub(row.len()).filter(|_| line == row.line);
            let skipped = skipped.context("the workbook is damaged: its cells are out of order")?;
            (0..skipped).for_each(|_| row.push(Cell::default()));
            row.push(Cell { text: &text, typed });
            Ok(goes_on)
        })?;
        if goes_on && row.line > 0 { visit(&row).map(drop) } else { Ok(()) }
    }

    fn each_cell(&self, mut visit: impl FnMut(CellAddress, &Data) -> Result<bool>) -> Result<()> {
        let workbook = &mut *self.workbook.lock().expect("no reader has panicked");
        if let Sheets::Xlsx(workbook) = workbook {
            let mut cells = workbook.worksheet_cells_reader(&self.name)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                let value = match cell.value.into() {
                    Data::Empty if cell.formula.is_some() => Data::String(UNCOMPUTED.into()),
                    value => value,
                };
                if !visit(cell.pos, &value)? {
                    break;
                }
            }
            return Ok(());
        }
        let range = workbook.worksheet_range(&self.name)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            if !visit((top + row as u32, left + column as u32), value)? {
                break;
            }
        }
        Ok(())
    }

    fn content(&self, position: CellAddress, value: &Data) -> (String, Option<TypedValue>) {
        let scaled =
            self.percentages.as_ref().filter(|all| all.majorities.get(&position.1) > Some(&0));
        let days = |days, is_duration| {
            (self.day_numbers.text(days, is_duration), Some(TypedValue::Days(days)))
        };
        match *value {
            Data::Int(number) => self.content(position, &Data::Float(number as f64)),
            Data::Float(stored) if let Some(percentages) = scaled => {
                let number = rounded(100.0 * stored, f64::DIGITS as usize);
                let is_shown = percentages.cells.contains(&position);
                let text = if is_shown {
                    format!("{}%", Exact(number))
                } else {
                    Exact(stored).to_string()
                };
                (text, Some(TypedValue::Number(number)))
            }
            Data::Float(number) => (Exact(number).to_string(), Some(TypedValue::Number(number))),
            Data::DateTime(time) => days(time.as_f64(), time.is_duration()),
            Data::DurationIso(ref text) if let Ok(duration) = text.parse::<SignedDuration>() => {
                days(duration.div_duration_f64(SignedDuration::from_hours(24)), true)
            }
            _ => (printable(&shortened(&value.to_string(), MAX_CELL_CHARS)), None),
        }
    }

    fn find_percentages(&mut self) -> Result<Option<Percentages>> {
        let Ok(Sheets::Xlsx(workbook)) = self.workbook.get_mut() else { return Ok(None) };
        let (mut cells, mut found) =
            (workbook.worksheet_cells_reader(&self.name)?, Percentages::default());
        let styles: Vec<bool> = cells.styles().iter().map(shows_percent).collect();
        while styles.contains(&true)
            && let Some((cell, style)) = cells.next_cell_with_style_id()?
        {
            let (position, is_shown) = (cell.get_position(), styles.get(style) == Some(&true));
            if let DataRef::Float(_) = cell.get_value() {
                found.cells.extend(is_shown.then_some(position));
                *found.majorities.entry(position.1).or_default() += if is_shown { 1 } else { -1 };
            }
        }
        Ok(Some(found))
    }

    fn only_table(&mut self, sheets: Vec<calamine::Sheet>) -> Result<String> {
        let (parse_options, mut sizes) = (ParseOptions::default(), Vec::new());
        for sheet in sheets {
            if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
                let mut rows = 0;
                self.name.clone_from(&sheet.name);
                self.each_row(|row| {
                    rows += usize::from(row.has_value(&parse_options));
                    Ok(rows < TABLE_ROWS)
                })?;
                sizes.push((sheet.name, rows));
            }
        }
        let most = sizes.iter().map(|&(_, rows)| rows).max().unwrap_or(0);
        sizes.retain(|&(_, rows)| rows == most);
        match sizes.as_slice() {
            [(name, _)] => Ok(name.clone()),
            _ if most == 0 => bail!("no sheet of the workbook has numbers"),
            several => bail!(
                "several sheets have tables: {}; choose one with --sheet",
                list(several.iter().map(|(name, _)| quoted(name)))
            ),
        }
    }
}

fn find(names: &[String], wanted: &str) -> Result<String> {
    let by_name = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
    let by_position = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    by_name.or_else(by_position).cloned().with_context(|| {
        let names = list(names.iter().map(|name| quoted(name)));
        format!("there is no sheet {}; the sheets are {names}", quoted(wanted))
    })
}

/// Whether a number format shows a percentage. A percent sign that is quoted or escaped is only a
/// decoration, and does not scale the number.
fn shows_percent(style: &Style) -> bool {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    code.replace("\\%", "").replace("_%", "").split('"').step_by(2).any(|part| part.contains('%'))
}
