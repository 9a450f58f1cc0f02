//! Streams all the rows of a table.
//!
//! Text with no quotes can be cut at any line, so it is cut into blocks that are parsed in
//! parallel. The caller supplies a fast parser for a block. If that parser declines a block, the
//! block's rows are visited one at a time. From the first block that has a quote, the rest of the
//! file is read row by row.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::Result;
use memchr::{memchr, memchr_iter, memchr2_iter};
use rayon::prelude::*;

use super::{
    Row, Separator, Table,
    lines::NormalisedText,
    rows::{RowReader, check_quotes},
    source::{Source, Text},
};

/// These sizes let a batch of blocks fit in the cache and still have enough work for a few threads.
const BLOCK_BYTES: u64 = 1 << 17;
const BATCH_BLOCKS: usize = 16;

/// Whole lines with no quotes.
pub struct Block<'a> {
    text: &'a str,
    separator: Separator,
}

impl Block<'_> {
    /// Visits each line's cells, with their padding, and stops as soon as `visit` returns `None`.
    #[inline]
    pub fn try_each_line(&self, mut visit: impl FnMut(&[&str]) -> Option<()>) -> Option<()> {
        let (separator, mut cells, mut start) = (self.separator.byte(), Vec::new(), 0);
        for at in memchr2_iter(separator, b'\n', self.text.as_bytes()) {
            if at > start || self.separator != Separator::Space {
                cells.push(&self.text[start..at]);
            }
            start = at + 1;
            if self.text.as_bytes()[at] == b'\n' {
                visit(&cells)?;
                cells.clear();
            }
        }
        Some(())
    }
}

pub enum StreamItem<'a, T> {
    /// The result of parsing a whole block, and the number of the block's first line.
    Block(T, u64),
    /// One row that was not parsed as part of a block.
    Row(&'a Row),
}

impl Table {
    /// Visits every row from the start of the data, except comments and repeats of the header.
    pub fn each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.stream(
            |_| None,
            |item| match item {
                StreamItem::Block((), _) => Ok(()),
                StreamItem::Row(row) => visit(row),
            },
        )
    }

    /// Like [`each_row`](Self::each_row), but where `parse_block` can read a whole block, its
    /// result is visited in place of the block's rows.
    pub fn stream<T: Send>(
        &self,
        parse_block: impl Fn(Block) -> Option<T> + Sync,
        mut visit: impl FnMut(StreamItem<T>) -> Result<()>,
    ) -> Result<()> {
        let mut above = Row::default();
        let mut visit = |item: StreamItem<T>| match item {
            StreamItem::Row(row) if self.is_skipped(row) => Ok(()),
            StreamItem::Row(row) => {
                check_quotes(row, self.separator, self.width)?;
                visit(StreamItem::Row(self.repaired(row, &mut above).as_ref().unwrap_or(row)))
            }
            block => visit(block),
        };
        match &self.source {
            Source::Sheet(sheet) => {
                sheet.each_row(|row| visit(StreamItem::Row(row)).map(|()| true))
            }
            Source::Text(text) => {
                // A row that is filled from the row above cannot be parsed in a separate block.
                let parse_block =
                    |block: Block| self.fill_down_column.is_none().then(|| parse_block(block))?;
                self.stream_text(text, parse_block, visit)
            }
        }
    }

    fn is_skipped(&self, row: &Row) -> bool {
        row.line < self.first_line
            || row.is_comment()
            || self.header.as_ref().is_some_and(|header| header.has(row))
    }

    fn stream_text<T: Send>(
        &self,
        text: &Text,
        parse_block: impl Fn(Block) -> Option<T> + Sync,
        mut visit: impl FnMut(StreamItem<T>) -> Result<()>,
    ) -> Result<()> {
        let (separator, mut line) = (self.separator, self.first_line);
        let mut text = BufReader::new(NormalisedText::of(text, separator)?);
        for _ in 1..line {
            text.skip_until(b'\n')?;
        }
        let mut batch = vec![Vec::new(); BATCH_BLOCKS];
        loop {
            for block in &mut batch {
                read_block(&mut text, block)?;
            }
            let plain =
                batch.iter().take_while(|block| !block.is_empty() && memchr(b'"', block).is_none());
            let (plain, rest) = batch.split_at(plain.count());
            let read = |block: &Vec<u8>| {
                let parsed = str::from_utf8(block)
                    .ok()
                    .and_then(|text| parse_block(Block { text, separator }));
                (parsed, memchr_iter(b'\n', block).count() as u64)
            };
            for ((parsed, lines), block) in
                plain.par_iter().map(read).collect::<Vec<_>>().into_iter().zip(plain)
            {
                match parsed {
                    Some(parsed) => visit(StreamItem::Block(parsed, line))?,
                    None => {
                        visit_rows(RowReader::new(block.as_slice(), separator, line), &mut visit)?
                    }
                }
                line += lines;
            }
            if !rest.is_empty() {
                let rest = rest.concat();
                return visit_rows(RowReader::new(rest.chain(text), separator, line), &mut visit);
            }
        }
    }
}

fn visit_rows<T>(
    mut rows: RowReader<impl Read>,
    visit: &mut impl FnMut(StreamItem<T>) -> Result<()>,
) -> Result<()> {
    while let Some(row) = rows.next()? {
        visit(StreamItem::Row(row))?;
    }
    Ok(())
}

/// Reads about `BLOCK_BYTES`, and then on to the end of a line that is not empty, so that blank
/// lines stay in the same block as the row below them.
fn read_block(text: &mut impl BufRead, block: &mut Vec<u8>) -> io::Result<()> {
    block.clear();
    text.take(BLOCK_BYTES).read_to_end(block)?;
    while text.read_until(b'\n', block)? > 0 && block.ends_with(b"\n\n") {}
    Ok(())
}
