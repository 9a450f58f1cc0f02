//! Keeps two commands from changing one model at once.

use std::{fs::File, io, path::Path};

use anyhow::{Context, Result};

/// An exclusive lock on a model file. It is released when it is dropped, or when the process ends.
pub struct Lock {
    _file: Option<File>,
}

impl Lock {
    /// Locks a model file. A model that does not exist yet needs no lock.
    pub fn take(model: &Path) -> Result<Self> {
        let file = model.is_file().then(|| lock(model)).transpose();
        Ok(Self { _file: file.with_context(|| format!("cannot lock {}", model.display()))? })
    }
}

/// Locks the model file itself, and waits if another command holds the lock.
#[cfg(unix)]
fn lock(model: &Path) -> io::Result<File> {
    use std::{fs::TryLockError, os::unix::fs::MetadataExt};

    loop {
        // Over NFS, only a file that is open for writing can be locked.
        let file = File::options().write(true).open(model)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            crate::output::note(format_args!(
                "waiting for another command that is changing {}",
                model.display()
            ));
        }
        file.lock()?;
        // The command that held the lock may have put a new file in this one's place.
        if file.metadata()?.ino() == model.metadata()?.ino() {
            return Ok(file);
        }
    }
}

/// On Windows a locked model could be neither read nor replaced, so this opens a lock file beside
/// it. It fails at once if another command has that file open.
#[cfg(windows)]
fn lock(model: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;

    const DELETE_ON_CLOSE: u32 = 0x0400_0000;
    let beside = model.canonicalize()?.with_added_extension("lock");
    File::options()
        .append(true)
        .create(true)
        .share_mode(0)
        .custom_flags(DELETE_ON_CLOSE)
        .open(beside)
}
