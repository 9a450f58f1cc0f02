//! The model file: a signature, the format's version, the forecaster as CBOR, and a CRC-32 of all
//! three. Both numbers are 32 bits, the least byte first.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use atomic_write_file::AtomicWriteFile;

use super::Forecaster;
use crate::{FileProblem, FwfError};

const SIGNATURE: &[u8; 8] = b"FWFMODEL";

/// Raise this, and migrate the older formats, whenever a serialised type changes.
const FORMAT: u32 = 1;

impl Forecaster {
    /// Writes the model. The file is replaced in one step, so a failure leaves the old one whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FwfError> {
        let write = || {
            let mut bytes = [&SIGNATURE[..], &FORMAT.to_le_bytes()].concat();
            ciborium::into_writer(self, &mut bytes).map_err(io::Error::other)?;
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            let mut file = AtomicWriteFile::open(&path)?;
            file.write_all(&bytes)?;
            file.commit()
        };
        write().map_err(|error| at(path.as_ref(), error.into()))
    }

    /// Reads a model that [`save`](Self::save) wrote, in this or any earlier version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FwfError> {
        read(path.as_ref()).map_err(|problem| at(path.as_ref(), problem))
    }
}

fn read(path: &Path) -> Result<Forecaster, FileProblem> {
    // The signature comes first, so that a large file of another kind is not read.
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    Read::by_ref(&mut file).take(SIGNATURE.len() as u64).read_to_end(&mut bytes)?;
    if !SIGNATURE.starts_with(&bytes) {
        return Err(FileProblem::Foreign);
    }
    file.read_to_end(&mut bytes)?;

    let (checked, checksum) = bytes.split_last_chunk().ok_or(FileProblem::Damaged)?;
    let after_signature = checked.get(SIGNATURE.len()..).unwrap_or_default();
    let (format, payload) = after_signature.split_first_chunk().ok_or(FileProblem::Damaged)?;
    match u32::from_le_bytes(*format) {
        found if found > FORMAT => Err(FileProblem::Newer { found, newest: FORMAT }),
        _ if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) => Err(FileProblem::Damaged),
        _ => ciborium::from_reader(payload).map_err(|_| FileProblem::Damaged),
    }
}

fn at(path: &Path, problem: FileProblem) -> FwfError {
    FwfError::File { path: path.display().to_string(), problem }
}

impl From<io::Error> for FileProblem {
    fn from(error: io::Error) -> Self {
        Self::Io(error.to_string())
    }
}
