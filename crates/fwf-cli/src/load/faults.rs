//! Cells that cannot be read, and numbers that should not be.

use anyhow::{Result, bail};

use crate::{
    table::{Row, Table},
    words::{Exact, count, quoted},
};

const LISTED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Problem {
    Number,
    Time,
    Offset,
}

struct Fault {
    line: u64,
    column: usize,
    cell: String,
    problem: Problem,
}

/// The first few bad cells, and how many there are.
#[derive(Default)]
pub struct Faults {
    first: Vec<Fault>,
    total: usize,
}

impl Faults {
    pub fn add(&mut self, row: &Row, column: usize, problem: Problem) {
        self.total += 1;
        if self.first.len() < LISTED {
            self.first.push(Fault {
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
        for Fault { line, column, cell, problem } in &self.first {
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
        if let Some(fault) = self.first.iter().find(|fault| fault.problem == Problem::Number) {
            message +=
                &format!(", or mark each such text as missing: --missing={}", quoted(&fault.cell));
        } else if self.total > LISTED {
            message += ", or set --date-format";
        }
        if first.line <= table.sample[0].line + 10 {
            message += ". If the table starts further down, give its --header line";
        }
        bail!("{message}.")
    }
}

/// Refuses a number such as -999 that lies far from the rest, since it codes for a missing value.
pub fn check_for_codes(table: &Table, column: usize, values: &[f64]) -> Result<()> {
    let range = |except: f64| {
        let others = values.iter().filter(|&&value| value != except);
        others.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| (low.min(v), high.max(v)))
    };
    let (lowest, highest) = range(f64::NAN);
    for code in [lowest, highest] {
        if !is_code(code) || table.spelling.keep.contains(&code) {
            continue;
        }
        let (low, high) = range(code);
        let times = values.iter().filter(|&&value| value == code).count();
        let (gap, spread) = ((low - code).max(code - high), high - low);
        let is_far = gap > code.abs() / 2.0 && gap > spread * if times > 1 { 1.0 } else { 4.0 };
        // An update may have too few rows to compare with.
        if code < 0.0 && low >= 0.0 || is_far && (spread > 0.0 || code < 0.0) {
            bail!(
                "{} has {code} in {}, which looks like a code for a missing value; \
                 use --missing={code} if it is one, or --keep={code} if it is real",
                table.describe(column),
                count(times, "row"),
                code = Exact(code)
            );
        }
    }
    Ok(())
}

/// All nines, as in -99.99 and 9999, or a fill value such as 1e30.
fn is_code(value: f64) -> bool {
    let is_nines = || value.abs().to_string().bytes().all(|byte| matches!(byte, b'9' | b'.'));
    value.is_finite() && (value.abs() >= 1e20 || value.abs() >= 99.0 && is_nines())
}
