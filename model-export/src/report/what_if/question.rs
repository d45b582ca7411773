//! A question of the page, and the command that asks the same.

use seffer_model::{PredictError, Question, Setting, Traffic};
use serde::Deserialize;

use crate::report::{Operation, Report};

const DEFAULT_SEED: u64 = 1;

/// What a served page asks. Its fields are the flags of `seffer predict`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WhatIf {
    /// The position of the operation on the page.
    pub(super) operation: usize,
    #[serde(default)]
    pub(super) set: Vec<String>,
    #[serde(default)]
    scale: Vec<String>,
    load: Option<Load>,
    #[serde(skip)]
    pub(super) quick: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Load {
    Rate(f64),
    Users(u32),
}

impl WhatIf {
    /// Asks about the requests as they were recorded.
    pub(super) fn about(operation: &Operation) -> Self {
        Self { operation: operation.position, ..Self::default() }
    }

    /// The number of its settings and factors.
    pub fn changes(&self) -> usize {
        self.set.len() + self.scale.len()
    }

    /// The question for the model, and the load that it names, if any.
    pub(super) fn parse(
        &self,
        report: &Report,
        operation: &Operation,
    ) -> Result<(Question, Option<Traffic>), PredictError> {
        let factors = self.scale.iter().map(|text| Setting::scale(text));
        let settings = factors.chain(self.set.iter().map(|text| text.parse()));
        let mut question = report.question(operation);
        question.settings = settings.collect::<Result<_, _>>()?;
        question.budget = self.quick.then_some(Question::QUICK);
        let traffic = self.load.map(|load| match load {
            Load::Rate(rate) => Traffic::Rate(rate),
            Load::Users(users) => Traffic::Users(users),
        });
        Ok((question, traffic))
    }

    pub(super) fn command(&self, report: &Report, operation: &Operation) -> String {
        let mut words = vec![report.model.abbreviated_label(operation.id())];
        for (flag, values) in [("--set", &self.set), ("--scale", &self.scale)] {
            words.extend(values.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        match self.load {
            Some(Load::Rate(rate)) => words.extend(["--rate".to_owned(), rate.to_string()]),
            Some(Load::Users(users)) => words.extend(["--users".to_owned(), users.to_string()]),
            None => {}
        }
        words.extend(self.quick.then(|| "--quick".to_owned()));
        command(report, "predict", words)
    }
}

pub(super) fn serve_command(report: &Report) -> String {
    command(report, "report", vec!["--serve".to_owned()])
}

fn command(report: &Report, name: &str, mut arguments: Vec<String>) -> String {
    if report.options.seed != DEFAULT_SEED {
        arguments.extend(["--seed".to_owned(), report.options.seed.to_string()]);
    }
    let start = ["seffer", name, &report.options.file_name];
    shlex::try_join(start.into_iter().chain(arguments.iter().map(|word| &**word)))
        .unwrap_or_default()
}
