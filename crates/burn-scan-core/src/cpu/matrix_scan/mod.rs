//! Scans whose state is a matrix: the selective scan and linear attention.
//!
//! At each step the state of a head decays, gains one or two outer products, and is read with a
//! query. Its columns never meet, so they are the lanes. The step is a short loop over its rows,
//! whose coefficients are scalars:
//!
//! ```text
//! S[t][n] = decay[t][n] · S[t-1][n] + key[t][n] · w[t] + b[t][n] · z[t]
//! output[t] = Σ_n query[t][n] · S[t][n]
//! ```
//!
//! | Rule | `decay[t][n]` | `w[t]` | `z[t]` |
//! |---|---|---|---|
//! | Attention | `exp(log_decay[t][n])` | `value[t]` | |
//! | The delta rule | the same | `beta[t] · (value[t] - Σ_n key[t][n] · decay[t][n] · S[t-1][n])` | |
//! | A low-rank term | the same | either | `Σ_n a[t][n] · S[t-1][n]` |
//! | Selective | `exp(step_size[t] · rate[n])`, in each lane | `step_size[t] · value[t]` | |
//!
//! Steps are taken strictly in order, so nothing is ever divided by a decay or found as a
//! difference of long sums. `forward` and `backward` share the work among threads and copy blocks
//! of the tensors into scratch, and `kernel` does the arithmetic on those blocks.

#[cfg(feature = "cpu")]
mod backward;
#[cfg(feature = "cpu")]
mod block;
mod call;
#[cfg(feature = "cpu")]
mod forward;
mod interval;
#[cfg(feature = "cpu")]
mod job;
#[cfg(feature = "cpu")]
mod kernel;
#[cfg(feature = "cpu")]
mod single_step;
#[cfg(feature = "cpu")]
mod sums;
#[cfg(feature = "cpu")]
mod table;

pub use call::{Decay, Input, MatrixScan, Rule};
pub use interval::checkpoint_interval;
#[cfg(feature = "cpu")]
pub use {
    backward::{Cotangents, backward},
    forward::{Forward, forward},
};
