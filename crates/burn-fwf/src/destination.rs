//! Replacing a file without harm to what is there.

use std::{
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use atomic_write_file::AtomicWriteFile;

/// The place where a file will be saved, with every symbolic link followed.
///
/// To learn before a long fit whether its model can be saved, make a destination and call
/// [`try_out`](Self::try_out).
#[derive(Clone, Debug)]
pub struct Destination(PathBuf);

impl Destination {
    /// Fails if the folder does not exist, or if the path leads to anything but a regular file.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        match path.metadata() {
            Ok(found) if found.is_file() => return path.canonicalize().map(Self),
            Ok(_) => return Err(io::Error::other("it is not a regular file")),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) => {}
        }
        // The file does not exist yet, but a link to it may. A cycle of links has already given an
        // error above, so this loop ends.
        while let Ok(target) = path.read_link() {
            path = path.parent().unwrap_or(&path).join(target);
        }
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        Ok(Self(folder.canonicalize()?.join(name)))
    }

    /// The absolute path, with no links in it.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails if the folder cannot be written to. It leaves nothing behind.
    pub fn try_out(&self) -> io::Result<()> {
        AtomicWriteFile::open(&self.0)?.discard()
    }

    /// Replaces the file in one step, and keeps its permissions. A failure leaves the old one
    /// whole.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = AtomicWriteFile::open(&self.0)?;
        file.write_all(bytes)?;
        file.commit()
    }
}
