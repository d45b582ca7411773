//! A card for each formula that is no constant: its text, its plot and its evidence.

use maud::{Markup, html};
use seffer_model::units::{apart, count, percent};
use seffer_model::{Action, Behaviour, Expr, Formula, Model, Payload, Rule, Step, Walk};

use super::formula_plot::plot;
use crate::plot::{Plot, Unit};

struct Card<'a> {
    title: String,
    formula: &'a Formula,
    unit: Unit,
}

pub(super) fn cards(model: &Model, behaviour: &Behaviour) -> Markup {
    let mut all = Vec::new();
    collect(model, &behaviour.steps, &mut all);
    // A time that depends on nothing is in the diagram, and would crowd out the rest here.
    all.retain(|Card { formula, unit, .. }| {
        !formula.rule.is_independent()
            || *unit != Unit::Seconds && !matches!(formula.rule, Rule::Exact(_))
    });
    let mut all = Vec::from_iter(all.into_iter().map(|card| (plot(card.formula, card.unit), card)));
    all.sort_by_key(|(plot, card)| (plot.is_none(), card.unit == Unit::Seconds));
    html! {
        @if !all.is_empty() {
            h4 { "Formulas" }
            p.note.legend {
                span.recorded { "●" } " recorded (a sample) " span.formula { "━ +" } " formula " span.threshold { "▮" } " where a threshold lies"
            }
            div.cards { @for (plot, card) in all { (card.render(plot)) } }
        }
    }
}

fn collect<'a>(model: &Model, steps: &'a [Step], all: &mut Vec<Card<'a>>) {
    let first_call = |steps: &[Step]| {
        Walk::new(steps)
            .find(|step| matches!(step.action, Action::Call(_)))
            .map(|step| model.caption(&step.action))
    };
    for (at, Step { action, .. }) in steps.iter().enumerate() {
        let mut add = |title: String, formula, unit| all.push(Card { title, formula, unit });
        let near = |word: &str, steps| {
            first_call(steps).map(|call| format!(" {word} {call}")).unwrap_or_default()
        };
        match action {
            Action::Call(call) => {
                let name = model.caption(action);
                call.transit
                    .iter()
                    .for_each(|time| add(format!("Transit to {name}"), time, Unit::Seconds));
                all.extend(fields(&format!("Sent to {name}"), &call.arguments));
            }
            Action::Return { status, reply } => {
                add("Status".into(), status, Unit::Plain);
                all.extend(fields("Reply", reply));
            }
            Action::Work { seconds } => {
                add(format!("Own time{}", near("before", &steps[at..])), seconds, Unit::Seconds)
            }
            Action::Let { name, value } => add(format!("The value {name}"), value, Unit::Plain),
            Action::Loop { count, body, .. } => {
                add(format!("Turns of the loop{}", near("around", body)), count, Unit::Plain)
            }
            Action::Repeat { until, body, .. } => {
                add(format!("End of the loop{}", near("around", body)), until, Unit::Truth)
            }
            Action::Branch { guard, .. } => {
                add(format!("Branch{}", near("before", &steps[at..])), guard, Unit::Truth)
            }
            _ => {}
        }
        action.blocks().into_iter().for_each(|block| collect(model, block, all));
    }
}

fn fields<'a>(message: &str, payload: &'a Payload) -> Vec<Card<'a>> {
    let named = payload.fields.iter().filter(|field| !field.stand_in);
    let named = named.map(|field| (Expr::Variable(field.target.clone()).to_string(), &field.value));
    let other = payload.other_bytes.iter().filter(|bytes| !bytes.rule.is_independent());
    let all = named.chain(other.map(|bytes| ("other bytes".to_owned(), bytes)));
    all.map(|(field, formula)| Card {
        title: format!("{message}: {field}"),
        formula,
        unit: Unit::Plain,
    })
    .collect()
}

impl Card<'_> {
    fn render(&self, plot: Option<Plot>) -> Markup {
        let Formula { rule, evidence, .. } = self.formula;
        let unexplained = match rule {
            Rule::Exact(_) => "none unexplained".to_owned(),
            Rule::Mostly { share, .. } => format!("{} unexplained", percent(1.0 - share)),
            Rule::Noisy { .. } => "the scatter is unexplained".to_owned(),
            Rule::Chance(_) if !rule.is_independent() => "only the chance is explained".to_owned(),
            _ => "all unexplained".to_owned(),
        };
        let is_open = !self.formula.is_explained() || evidence.is_thin();
        html! {
            figure.card {
                figcaption { (self.title) }
                code { @if self.unit == Unit::Seconds { (rule.as_time()) } @else { (rule) } }
                @if let Some(plot) = plot { (plot.to_html()) }
                ul.note {
                    li.open[is_open] { (count(evidence.rows, "case")) ", " (unexplained) @if evidence.is_thin() { "; thin evidence" } @if evidence.is_overfit { "; may only memorise the recording" } }
                    @for range in &evidence.ranges { li { (range.input) " recorded from " (apart([range.min, range.max]).join(" to ")) } }
                    @for gap in &evidence.thresholds { li { "threshold on " (gap.input) " between " (apart([gap.below, gap.above]).join(" and ")) } }
                    @if matches!(rule, Rule::Noisy { .. }) { li { (self.formula.remarks().pop().unwrap_or_default()) } }
                    @for rival in &evidence.rivals { li { "fits as well: " (rival) } }
                }
            }
        }
    }
}
