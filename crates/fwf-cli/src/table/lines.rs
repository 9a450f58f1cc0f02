//! A reader that ends every line with a line feed, because the CSV parser counts no other line
//! ending in its line numbers.

use std::io::{self, Read};

use super::{Separator, source::Text};

const MAX_LINE_BYTES: usize = 1 << 20;

pub struct NormalisedText<'a> {
    text: Box<dyn Read + 'a>,
    tabs_are_spaces: bool,
    after_return: bool,
    /// The length so far of the line that is being read.
    line_length: usize,
}

impl<'a> NormalisedText<'a> {
    pub fn of(text: &'a Text, separator: Separator) -> io::Result<Self> {
        let tabs_are_spaces = separator == Separator::Space;
        Ok(Self {
            text: Box::new(text.reader()?),
            tabs_are_spaces,
            after_return: false,
            line_length: 0,
        })
    }

    /// Rewrites line endings and tabs in place, and returns how many bytes remain.
    fn normalise(&mut self, bytes: &mut [u8]) -> usize {
        if self.tabs_are_spaces {
            bytes.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        if !self.after_return && memchr::memchr(b'\r', bytes).is_none() {
            return bytes.len();
        }
        let mut kept = 0;
        for at in 0..bytes.len() {
            let byte = bytes[at];
            bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(!(self.after_return & (byte == b'\n')));
            self.after_return = byte == b'\r';
        }
        kept
    }
}

impl Read for NormalisedText<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.text.read(buffer)?;
            if read == 0 && self.line_length > 0 && !buffer.is_empty() {
                (buffer[0], self.line_length) = (b'\n', 0);
                return Ok(1);
            }
            let kept = self.normalise(&mut buffer[..read]);
            let last_end = buffer[..kept].iter().rposition(|&byte| byte == b'\n');
            self.line_length = last_end.map_or(self.line_length + kept, |end| kept - end - 1);
            if self.line_length > MAX_LINE_BYTES {
                return Err(io::Error::other("a line is longer than the limit of 1 MiB"));
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
