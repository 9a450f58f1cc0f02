//! Writing results without harm to anything that exists.

use std::{
    fmt,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use anyhow::{Context, Result, ensure};
use burn_fwf::Destination;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag, low_level,
};

use crate::formatting::Exact;

/// Tells the user something on standard error. A failed write is ignored, because a lost note is no
/// reason to stop the command.
pub fn note(message: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn print(text: impl fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Whether an error means that the reader of standard output has closed it, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A CSV table on standard output. Each row has a series' key, a time and `N` numbers.
pub struct CsvWriter<const N: usize>(BufWriter<io::StdoutLock<'static>>);

impl<const N: usize> CsvWriter<N> {
    /// Writes the header. `by` names the key's columns, and `names` the columns of numbers.
    pub fn begin(by: &[String], names: [&str; N]) -> Result<Self> {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        writeln!(out, "{}time,{}", leading_cells(by), names.join(","))?;
        Ok(Self(out))
    }

    /// Writes the rows of one series. Times and numbers never need quotes. NaN is written as an
    /// empty cell.
    pub fn print(
        &mut self,
        key: &[String],
        rows: impl Iterator<Item = (String, [f64; N])>,
    ) -> Result<()> {
        let (out, key) = (&mut self.0, leading_cells(key));
        for (time, values) in rows {
            out.write_all(key.as_bytes())?;
            out.write_all(time.as_bytes())?;
            for value in values {
                if value.is_nan() { write!(out, ",") } else { write!(out, ",{}", Exact(value)) }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    pub fn end(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Formats a user's texts as CSV cells, each followed by a comma. A text that a spreadsheet would
/// run as a formula gets a leading apostrophe, so that it stays text.
fn leading_cells(texts: &[String]) -> String {
    let cell = |text: &String| {
        let is_formula = text.starts_with(['=', '+', '-', '@'])
            && text.len() > 1
            && text.parse::<f64>().is_err();
        let text = if is_formula { format!("'{text}") } else { text.clone() };
        match text.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\",", text.replace('"', "\"\"")),
            false => format!("{text},"),
        }
    };
    texts.iter().map(cell).collect()
}

/// Refuses, before any work is done, outputs that cannot be written or would replace an input.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let stdin = Path::new("/dev/stdin");
    let inputs = inputs.into_iter().map(|path| if path == "-" { stdin } else { path });
    let mut taken: Vec<PathBuf> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
    for output in outputs {
        let shown = output.display();
        ensure!(output != "-", "only tables go to standard output; name a file instead of -");
        let cannot = || format!("cannot write {shown}");
        let destination = Destination::new(output).with_context(cannot)?;
        let resolved = destination.path();
        ensure!(
            !taken.iter().any(|other| other == resolved),
            "{shown} is already an input or output of this command; choose another name"
        );
        if let Ok(existing) = resolved.metadata() {
            // This catches `--output *.csv`, where the first data file becomes the output.
            ensure!(
                !is_named_as_data(resolved),
                "{shown} looks like a data file, so it is not replaced"
            );
            ensure!(!existing.permissions().readonly(), "cannot write {shown}: it is read-only");
        }
        uninterrupted(|| destination.try_out()).with_context(cannot)?;
        taken.push(resolved.into());
    }
    Ok(())
}

fn is_named_as_data(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["csv", "tsv", "xlsx", "xls", "ods", "gz", "zip"]
        .iter()
        .any(|data| extension.eq_ignore_ascii_case(data))
}

/// Replaces a file all at once, or not at all.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    uninterrupted(|| Destination::new(path)?.write(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Runs `work` and delays any interrupt until it is done, so that an interrupt cannot leave a
/// temporary file behind.
pub fn uninterrupted<T, E: Into<anyhow::Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static INTERRUPTS: LazyLock<io::Result<Interrupts>> = LazyLock::new(Interrupts::catch);
    let Interrupts { end_process, received } = INTERRUPTS.as_ref()?;
    end_process.store(false, Ordering::SeqCst);
    let result = work();
    end_process.store(true, Ordering::SeqCst);
    if let signal @ 1.. = received.load(Ordering::SeqCst) {
        low_level::emulate_default_handler(signal as i32)?;
    }
    result.map_err(Into::into)
}

#[derive(Default)]
struct Interrupts {
    /// Whether an interrupt ends the process at once.
    end_process: Arc<AtomicBool>,
    /// The signal number of the last interrupt, or 0 if there has been none.
    received: Arc<AtomicUsize>,
}

impl Interrupts {
    fn catch() -> io::Result<Self> {
        let this = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, this.received.clone(), signal as usize)?;
            flag::register_conditional_default(signal, this.end_process.clone())?;
        }
        Ok(this)
    }
}
