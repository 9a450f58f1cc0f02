//! Runs the Python peers in a `worker.py` process. Each request and each reply is one line of JSON,
//! and tensors are passed in files.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use burn::{
    backend::{DispatchTensor, TensorMetadata},
    tensor::{DType, Int, Tensor},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    inputs::Inputs,
    row::{Row, Trait},
};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

#[derive(Deserialize)]
pub struct Reply {
    pub seconds: BTreeMap<String, f64>,
    /// The peers whose results are far from the f64 reference. Their times still count.
    pub inaccurate: Vec<String>,
    /// Whether our results match the f64 reference.
    pub agrees: bool,
}

pub struct Python {
    interpreter: PathBuf,
    folder: TempDir,
    /// The worker processes, keyed by whether they are limited to AVX2. That limit needs a process
    /// of its own, because the peers choose their instruction set when they are loaded.
    workers: BTreeMap<bool, Child>,
}

impl Python {
    pub fn new(interpreter: PathBuf) -> Result<Self> {
        Ok(Self { interpreter, folder: tempfile::tempdir()?, workers: BTreeMap::new() })
    }

    pub fn compare(
        &mut self,
        row: &Row,
        inputs: &Inputs,
        backward: bool,
        ours: Vec<DispatchTensor>,
    ) -> Result<Reply> {
        let resets = inputs.resets.clone().map(|mask| mask.int().cast(DType::U8).into_dispatch());
        let request = json!({
            "row": row,
            "backward": backward,
            "operands": self.save("operand", &inputs.operands)?,
            "initial": self.save("initial", &inputs.initial)?,
            "resets": self.save("resets", resets.as_slice())?,
            "ours": self.save("ours", &ours)?,
        });
        drop(ours);
        let worker = self.worker(row.has(Trait::Avx2))?;
        writeln!(worker.stdin.as_mut().context("the worker has no input")?, "{request}")?;
        let mut reply = String::new();
        BufReader::new(worker.stdout.as_mut().context("the worker has no output")?)
            .read_line(&mut reply)?;
        serde_json::from_str(&reply).with_context(|| format!("the peers failed on {row}"))
    }

    pub fn draw_chart(&self, folder: &Path) -> Result<()> {
        let status = Command::new(&self.interpreter)
            .arg(format!("{SCRIPTS}/chart.py"))
            .arg(folder)
            .status()?;
        ensure!(status.success(), "the chart could not be drawn");
        Ok(())
    }

    fn worker(&mut self, avx2: bool) -> Result<&mut Child> {
        Ok(match self.workers.entry(avx2) {
            Entry::Occupied(worker) => worker.into_mut(),
            Entry::Vacant(slot) => {
                let mut command = Command::new(&self.interpreter);
                command
                    .arg(format!("{SCRIPTS}/worker.py"))
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped());
                for name in ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"] {
                    command.env(name, rayon::current_num_threads().to_string());
                }
                if avx2 {
                    command.envs([
                        ("ATEN_CPU_CAPABILITY", "avx2"),
                        ("XLA_FLAGS", "--xla_cpu_max_isa=AVX2"),
                        ("NUMBA_CPU_NAME", "haswell"),
                        ("NUMBA_CPU_FEATURES", ""),
                    ]);
                }
                slot.insert(command.spawn().context("cannot start Python")?)
            }
        })
    }

    fn save(&self, name: &str, tensors: &[DispatchTensor]) -> Result<Vec<Value>> {
        let save = |(index, tensor): (usize, &DispatchTensor)| {
            let data = match tensor.dtype().is_float() {
                true => Tensor::<3>::from_dispatch(tensor.clone()).into_data(),
                false => Tensor::<3, Int>::from_dispatch(tensor.clone()).into_data(),
            };
            let path = self.folder.path().join(format!("{name}{index}"));
            fs::write(&path, data.as_bytes())?;
            Ok(
                json!({ "path": path, "shape": data.shape().to_vec(), "dtype": data.dtype().name() }),
            )
        };
        tensors.iter().enumerate().map(save).collect()
    }
}
