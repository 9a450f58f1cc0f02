//! The model file: a signature, the format's version, the model as CBOR, and a CRC-32 of all
//! three. Both numbers are 32 bits, the least byte first.

mod convert;
mod format_1;
mod schema;
mod validate;

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use atomic_write_file::AtomicWriteFile;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};

use self::convert::Stored;
use super::Forecaster;
use crate::{FileProblem, FwfError};

const SIGNATURE: &[u8; 8] = b"FWFMODEL";

/// Raise this, and migrate the older formats, whenever the schema changes.
const FORMAT: u32 = 2;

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

    let (content, checksum) = bytes.split_last_chunk().ok_or(FileProblem::Damaged)?;
    let after_signature = content.get(SIGNATURE.len()..).unwrap_or_default();
    let (format, payload) = after_signature.split_first_chunk().ok_or(FileProblem::Damaged)?;
    let stored = match u32::from_le_bytes(*format) {
        found if found > FORMAT => Err(FileProblem::Newer { found, newest: FORMAT }),
        _ if crc32fast::hash(content) != u32::from_le_bytes(*checksum) => Err(FileProblem::Damaged),
        1 => format_1::migrate(decode(payload)?),
        FORMAT => decode(payload),
        _ => Err(FileProblem::Damaged),
    };
    checked(stored?)
}

fn checked(stored: schema::Model) -> Result<Forecaster, FileProblem> {
    let model = Forecaster::restore(stored)?;
    model.validate().map(|()| model)
}

fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T, FileProblem> {
    ciborium::from_reader(payload).map_err(|_| FileProblem::Damaged)
}

fn at(path: &Path, problem: FileProblem) -> FwfError {
    FwfError::File { path: path.display().to_string(), problem }
}

impl From<io::Error> for FileProblem {
    fn from(error: io::Error) -> Self {
        Self::Io(error.to_string())
    }
}

/// As the current format's schema, for callers who keep a model inside a file of their own.
impl Serialize for Forecaster {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.store().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Forecaster {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(schema::Model::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
