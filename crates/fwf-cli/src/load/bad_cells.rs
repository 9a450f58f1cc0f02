//! Collects the cells that cannot be read, so that one error can list them.

use anyhow::{Result, bail};

use crate::{
    formatting::{count, quoted},
    table::{Row, Table, UNCOMPUTED},
};

const LISTED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Problem {
    Number,
    Time,
    Offset,
}

struct BadCell {
    line: u64,
    column: usize,
    cell: String,
    problem: Problem,
}

/// The first few bad cells, and how many there are.
#[derive(Default)]
pub struct BadCells {
    first: Vec<BadCell>,
    total: usize,
}

impl BadCells {
    pub fn add(&mut self, row: &Row, column: usize, problem: Problem) {
        self.total += 1;
        if self.first.len() < LISTED {
            self.first.push(BadCell {
                line: row.line,
                column,
                cell: row.cell(column).into(),
                problem,
            });
        }
    }

    pub fn len(&self) -> usize {
        self.total
    }

    pub fn truncate(&mut self, total: usize) {
        self.total = total;
        self.first.truncate(total);
    }

    pub fn check(&self, table: &Table) -> Result<()> {
        let Some(first) = self.first.first() else { return Ok(()) };
        let mut message = format!("{} cannot be read:", count(self.total, "cell"));
        for BadCell { line, column, cell, problem } in &self.first {
            let problem = match problem {
                Problem::Number => "is not a finite number",
                Problem::Time => "is not a time like the others",
                Problem::Offset => "differs from the first row in whether it has a UTC offset",
            };
            message += &format!(
                "\n  line {line}, {}: {} {problem}",
                table.describe(*column),
                quoted(cell)
            );
        }
        if self.total > LISTED {
            message += &format!("\n  and {} more", self.total - LISTED);
        }
        message += "\nCorrect the file";
        if let Some(error) = self.first.iter().find(|error| error.problem == Problem::Number) {
            message +=
                &format!(", or mark each such text as missing: --missing={}", quoted(&error.cell));
        } else if self.total > LISTED {
            message += ", or set --date-format";
        }
        if first.line <= table.first_line + 10 {
            message += ". If the table starts further down, give its --header line";
        }
        bail!("{message}.")
    }
}

/// Adds a hint to an error if the workbook has formulas with no stored values, since they are the
/// likely cause.
pub fn explain_uncomputed_formulas(error: anyhow::Error, table: &Table) -> anyhow::Error {
    let mut formulas = 0;
    let counted = table.sheet().map(|sheet| {
        sheet.each_row(|row| {
            formulas += row.cells().filter(|&cell| cell == UNCOMPUTED).count();
            Ok(true)
        })
    });
    match counted {
        Some(Ok(())) if formulas > 0 => error.context(format!(
            "{} have no stored value; open the workbook in a spreadsheet program and save it",
            count(formulas, "formula")
        )),
        _ => error,
    }
}
