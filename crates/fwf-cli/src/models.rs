//! What a model file holds: the model of one series, or one for each of many.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn_fwf::{Forecaster, Panel};
use serde::{Deserialize, Serialize};

use crate::{
    fingerprint::Fingerprint,
    formatting::{list, quoted},
    load::{Column, Key, Schema},
    model::Model,
    output::uninterrupted,
};

/// The models of one model file, in the order of their series in the fitted file. There is always
/// at least one.
pub struct Models(pub Vec<Model>);

/// What the command stores in each forecaster's `metadata` string, as JSON.
#[derive(Serialize, Deserialize)]
struct Metadata {
    #[serde(default)]
    key: Key,
    /// The model's index in [`Models`]. The library's panel does not keep that order.
    #[serde(default)]
    place: usize,
    schema: Schema,
    fitted: Vec<Fingerprint>,
}

/// Picks among the series of a model file.
#[derive(clap::Args)]
pub struct SeriesFilter {
    /// Only this series of a model that was fitted with --by; may be repeated
    #[arg(long = "series", value_name = "NAME")]
    names: Vec<String>,
}

impl Models {
    pub fn load(path: &Path) -> Result<Self> {
        let open = |forecaster: Forecaster| {
            let Metadata { key, place, schema, fitted } =
                serde_json::from_str(&forecaster.metadata).ok()?;
            Some((place, Model { key, forecaster, schema, fitted }))
        };
        let models: Option<Vec<_>> = Panel::load(path)?.models.into_values().map(open).collect();
        let mut models = models.filter(|models| !models.is_empty()).with_context(|| {
            format!("{}: this model was not saved by `fwf fit`", path.display())
        })?;
        models.sort_by_key(|&(place, _)| place);
        Ok(Self(models.into_iter().map(|(_, model)| model).collect()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let (mut panel, is_panel) = (Panel::default(), self.is_panel());
        for (place, model) in self.0.iter().enumerate() {
            let (key, schema, fitted) =
                (model.key.clone(), model.schema.clone(), model.fitted.clone());
            let mut forecaster = model.forecaster.clone();
            forecaster.metadata = serde_json::to_string(&Metadata { key, place, schema, fitted })?;
            panel.models.insert(model.key.name(), forecaster);
        }
        uninterrupted(|| match panel.models.values().next() {
            Some(only) if !is_panel => only.save(path),
            _ => panel.save(path),
        })
    }

    /// The first model's schema. Its columns and parse options are those of every series.
    pub fn schema(&self) -> &Schema {
        &self.0[0].schema
    }

    /// Whether the models were fitted with `--by`.
    pub fn is_panel(&self) -> bool {
        !self.schema().columns.by.is_empty()
    }

    /// The names of the columns that tell the series apart.
    pub fn by(&self) -> Vec<String> {
        self.schema().columns.by.iter().map(Column::title).collect()
    }

    /// Keeps the series that `--series` names, or all of them if it names none.
    pub fn only(mut self, SeriesFilter { names }: &SeriesFilter) -> Result<Self> {
        for name in names {
            ensure!(self.is_panel(), "the model has one series, so it has no use for --series");
            ensure!(
                self.0.iter().any(|model| model.key.name() == *name),
                "the model has no series {}; it has {}",
                quoted(name),
                list(self.0.iter().map(|model| &model.key))
            );
        }
        self.0.retain(|model| names.is_empty() || names.contains(&model.key.name()));
        Ok(self)
    }
}
