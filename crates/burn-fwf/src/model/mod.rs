//! A fitted model in plain numbers, evaluated a row at a time.
//!
//! A [`Network`] is the function of [`Fwf`](crate::Fwf) over chosen lags of a series. A [`Member`]
//! has one network for each of its stages, and a forecaster is a weighted sum of members.

mod calendar;
mod member;
mod network;
mod pole;
mod scale;
mod state;
mod term;

pub(crate) use calendar::{Calendar, Cycle};
pub(crate) use member::{Member, Schedule, Stage, Weighted};
pub(crate) use network::{Banks, Network, Role, Scratch};
pub(crate) use pole::Pole;
pub(crate) use scale::Scale;
pub(crate) use state::State;
pub(crate) use term::{Past, Source, Term};
