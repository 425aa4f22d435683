//! A command's results, as `--json` saves them.

use serde::{Deserialize, Serialize};

use super::Summary;
use crate::system::machine::Machine;

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub command: String,
    /// In UTC, as RFC 3339 spells it.
    pub finished: String,
    pub machine: Machine,
    pub parameters: serde_json::Value,
    pub metrics: Vec<Summary>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
    /// The figures behind the advice, for programs.
    #[serde(flatten)]
    pub conclusions: serde_json::Map<String, serde_json::Value>,
}

/// Something for an operator to know or do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Advice {
    pub topic: String,
    pub text: String,
    pub is_warning: bool,
}

impl Document {
    pub fn metric(&self, name: &str) -> Option<&Summary> {
        self.metrics.iter().find(|summary| summary.metric.name == name)
    }
}
