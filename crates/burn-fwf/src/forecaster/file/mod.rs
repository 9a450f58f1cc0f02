//! Saves and loads models.
//!
//! A model file must open in every later version, and a damaged one must give an error. So the
//! format has types of its own, apart from those used at run time, and every model is checked as it
//! is read.
//!
//! A file holds a signature, the format's version, the model as CBOR, and a CRC-32 of those three.
//! Both numbers are 32-bit and little-endian. A panel's file has a different signature.
//!
//! - `schema.rs` defines the current format, and `format_1.rs` migrates the first one.
//! - `convert.rs` converts between the schema and the run-time types.
//! - `validate.rs` checks that a loaded model is safe to use.

mod convert;
mod format_1;
mod schema;
mod validate;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};

use self::convert::Storable;
use super::{Forecaster, Panel};
use crate::{Destination, FileProblem, FwfError};

type Signature = [u8; 8];
const MODEL: &Signature = b"FWFMODEL";
const PANEL: &Signature = b"FWFPANEL";

/// Raise this, and migrate the older formats, whenever the schema changes.
const FORMAT: u32 = 2;

impl Forecaster {
    /// Writes the model. The file is replaced in one step, so a failure leaves the old one whole.
    /// A symbolic link is followed, and anything but a regular file is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FwfError> {
        write(path.as_ref(), MODEL, &self.store())
    }

    /// Reads a model that [`save`](Self::save) wrote, in this or any earlier version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FwfError> {
        read(path.as_ref(), single)
    }
}

impl Panel {
    /// Writes all the models to one file, as [`Forecaster::save`] writes one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FwfError> {
        let stored = self.models.iter().map(|(name, model)| (name.clone(), model.store()));
        write(path.as_ref(), PANEL, &stored.collect::<schema::Panel>())
    }

    /// Reads a panel that [`save`](Self::save) wrote. The file of a single forecaster loads as a
    /// panel with one series, whose name is empty.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FwfError> {
        let named = |(name, stored)| Ok((name, checked(stored)?));
        let models = read(path.as_ref(), |signature, format, payload| match (signature, format) {
            (PANEL, FORMAT) => decode::<schema::Panel>(payload)?.into_iter().map(named).collect(),
            _ => Ok([(String::new(), single(signature, format, payload)?)].into()),
        })?;
        Ok(Self { models, ..Self::default() })
    }
}

fn write(path: &Path, signature: &Signature, content: &impl Serialize) -> Result<(), FwfError> {
    let write = || {
        let mut bytes = [&signature[..], &FORMAT.to_le_bytes()].concat();
        ciborium::into_writer(content, &mut bytes).map_err(io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Destination::new(path)?.write(&bytes)
    };
    write().map_err(|error| at(path, error.into()))
}

/// Hands the signature, the format and the payload of a whole file to `open`.
fn read<T>(
    path: &Path,
    open: impl FnOnce(&Signature, u32, &[u8]) -> Result<T, FileProblem>,
) -> Result<T, FwfError> {
    let read = || {
        // The signature comes first, so that a large file of another kind is not read.
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        Read::by_ref(&mut file).take(MODEL.len() as u64).read_to_end(&mut bytes)?;
        if !MODEL.starts_with(&bytes) && !PANEL.starts_with(&bytes) {
            return Err(FileProblem::Foreign);
        }
        file.read_to_end(&mut bytes)?;

        let (content, checksum) = bytes.split_last_chunk().ok_or(FileProblem::Damaged)?;
        let (signature, rest) = content.split_first_chunk().ok_or(FileProblem::Damaged)?;
        let (format, payload) = rest.split_first_chunk().ok_or(FileProblem::Damaged)?;
        match u32::from_le_bytes(*format) {
            found if found > FORMAT => Err(FileProblem::Newer { found, newest: FORMAT }),
            _ if crc32fast::hash(content) != u32::from_le_bytes(*checksum) => {
                Err(FileProblem::Damaged)
            }
            format => open(signature, format, payload),
        }
    };
    read().map_err(|problem| at(path, problem))
}

fn single(signature: &Signature, format: u32, payload: &[u8]) -> Result<Forecaster, FileProblem> {
    match (signature, format) {
        (MODEL, 1) => checked(format_1::migrate(decode(payload)?)?),
        (MODEL, FORMAT) => checked(decode(payload)?),
        (PANEL, FORMAT) => Err(FileProblem::Panel),
        _ => Err(FileProblem::Damaged),
    }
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

/// Serialises the model in the current format's schema, for callers who keep a model inside a file
/// of their own.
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
