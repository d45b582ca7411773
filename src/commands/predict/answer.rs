//! Asks a model everything that one answer of the command has.

use anyhow::{Result, ensure};
use seffer_model::{
    Breakdown, Capacity, LoadPrediction, Model, Percentile, Prediction, Question, Setting,
    Simulation, Traffic,
};

/// The answer to one question.
pub(super) struct Answer {
    /// The totals of one request, and its times at the recorded load.
    pub(super) prediction: Prediction,
    /// What happens under the load that was asked about, if any.
    pub(super) load: Option<(Capacity, LoadPrediction)>,
    pub(super) breakdown: Option<Breakdown>,
}

impl Answer {
    /// Another deployment is simulated even without `traffic`, at the rate that was recorded.
    pub(super) fn new(
        model: &Model,
        question: &Question,
        traffic: Option<Traffic>,
    ) -> Result<Self> {
        if traffic.is_none() && !question.settings.iter().any(Setting::is_deployment) {
            return Ok(Self { prediction: model.predict(question)?, load: None, breakdown: None });
        }
        let simulation = model.simulation(question)?;
        let recorded = model.behaviour(&question.operation).map_or(0.0, |it| it.outside_rate);
        ensure!(
            traffic.is_some() || recorded > 0.0,
            "{} was not called from outside, so it has no recorded rate; give --rate or --users",
            model.abbreviated_label(&question.operation)
        );
        Self::simulated(model, question, &simulation, traffic.unwrap_or(Traffic::Rate(recorded)))
    }

    /// `simulation` is that of `question`.
    pub(super) fn simulated(
        model: &Model,
        question: &Question,
        simulation: &Simulation,
        traffic: Traffic,
    ) -> Result<Self> {
        let load = simulation.run(traffic)?;
        let question = Question { rate: Some(load.rate), means_only: true, ..question.clone() };
        let prediction = model.predict(&question)?;
        Ok(Self { prediction, load: Some((simulation.capacity().clone(), load)), breakdown: None })
    }

    /// Adds where the response time goes, if there is one.
    pub(super) fn with_breakdown(mut self, model: &Model, question: &Question) -> Result<Self> {
        if let Some(seconds) = self.seconds() {
            let recorded = model.breakdown(question)?;
            self.breakdown = Some(match self.load {
                Some((_, ref load)) if load.has_waiting() => recorded.with_total(seconds),
                Some(_) => {
                    let mut unhindered = recorded;
                    unhindered.waiting = 0.0;
                    unhindered.scaled_to(seconds)
                }
                None => recorded.scaled_to(seconds),
            });
        }
        Ok(self)
    }

    /// The mean response time. There is none above the greatest rate.
    pub(super) fn seconds(&self) -> Option<f64> {
        match &self.load {
            Some((_, load)) => Some(load.times.as_ref()?.mean.seconds),
            None => Some(self.prediction.seconds),
        }
    }

    pub(super) fn percentiles(&self) -> impl Iterator<Item = (&u8, &Percentile)> {
        let percentiles = match &self.load {
            Some((_, load)) => load.times.as_ref().map(|times| &times.percentiles),
            None => Some(&self.prediction.percentiles),
        };
        percentiles.into_iter().flatten()
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = &String> {
        self.prediction.warnings.iter().chain(self.load.iter().flat_map(|(_, it)| &it.warnings))
    }
}
