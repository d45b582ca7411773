//! Everything that is said in answer to one question, with or without a load.

use crate::units::seconds;
use crate::{
    Breakdown, Capacity, LoadPrediction, Model, Percentile, PredictError, Prediction, Question,
    Setting, Simulation, Traffic,
};

/// The answer to one question.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The totals of one request, and its times at the recorded load.
    pub prediction: Prediction,
    /// What happens under the load that was asked about, if any.
    pub load: Option<(Capacity, LoadPrediction)>,
    /// Where the response time goes, once it has been [added](Self::with_breakdown).
    pub breakdown: Option<Breakdown>,
}

impl Answer {
    /// Answers `question` under the load that is `asked` for. Another deployment is simulated even
    /// without one, at the rate that was recorded.
    pub fn new(
        model: &Model,
        question: &Question,
        asked: Option<Traffic>,
    ) -> Result<Self, PredictError> {
        Ok(Self::with_simulation(model, question, asked)?.0)
    }

    /// Like [`new`](Self::new), and also returns the simulation if there was one.
    pub fn with_simulation(
        model: &Model,
        question: &Question,
        asked: Option<Traffic>,
    ) -> Result<(Self, Option<Simulation>), PredictError> {
        let Some(traffic) = Self::traffic(model, question, asked)? else {
            let prediction = model.predict(question)?;
            return Ok((Self { prediction, load: None, breakdown: None }, None));
        };
        let simulation = model.simulation(question)?;
        Ok((Self::simulated(model, question, &simulation, traffic)?, Some(simulation)))
    }

    /// The load to simulate, if any.
    fn traffic(
        model: &Model,
        question: &Question,
        asked: Option<Traffic>,
    ) -> Result<Option<Traffic>, PredictError> {
        if asked.is_some() || !question.settings.iter().any(Setting::is_deployment) {
            return Ok(asked);
        }
        let recorded = model.entry(question)?.outside_rate;
        if recorded <= 0.0 {
            return Err(PredictError::NoRate(model.abbreviated_label(&question.operation)));
        }
        Ok(Some(Traffic::Rate(recorded)))
    }

    /// `simulation` is that of `question`.
    pub fn simulated(
        model: &Model,
        question: &Question,
        simulation: &Simulation,
        traffic: Traffic,
    ) -> Result<Self, PredictError> {
        let load = simulation.run(traffic)?;
        let question = Question { rate: Some(load.rate), means_only: true, ..question.clone() };
        let prediction = model.predict(&question)?;
        Ok(Self { prediction, load: Some((simulation.capacity().clone(), load)), breakdown: None })
    }

    /// Adds where the response time goes, if there is one.
    pub fn with_breakdown(
        mut self,
        model: &Model,
        question: &Question,
    ) -> Result<Self, PredictError> {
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
    pub fn seconds(&self) -> Option<f64> {
        match &self.load {
            Some((_, load)) => Some(load.times.as_ref()?.mean.seconds),
            None => Some(self.prediction.seconds),
        }
    }

    /// The percentiles of the response time, as far as they are known.
    pub fn percentiles(&self) -> impl Iterator<Item = (&u8, &Percentile)> {
        let percentiles = match &self.load {
            Some((_, load)) => load.times.as_ref().map(|times| &times.percentiles),
            None => Some(&self.prediction.percentiles),
        };
        percentiles.into_iter().flatten()
    }

    /// Each of those as text. Under a load none is rounded, or it could lie outside the interval that
    /// is given with it.
    pub fn percentile_texts(&self) -> impl Iterator<Item = (u8, String)> {
        self.percentiles().map(|(percent, time)| {
            (*percent, if self.load.is_some() { seconds(time.seconds) } else { time.to_string() })
        })
    }

    /// Each reason not to rely on the answer.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.prediction.warnings.iter().chain(self.load.iter().flat_map(|(_, it)| &it.warnings))
    }
}
