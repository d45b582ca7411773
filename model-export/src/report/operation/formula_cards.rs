//! A card for each formula that is not a constant, with its text, its plot and its evidence.

use maud::{Markup, html};
use seffer_model::units::{apart, count, percent};
use seffer_model::{
    Action, Behaviour, Domain, Expr, Formula, ListExpr, Model, Partition, Payload, Rule, Step, Walk,
};

use super::formula_plot::plot;
use crate::plot::{Plot, Unit};
use crate::text::enumeration;

/// A caption names this many steps of an arm.
const MAX_NAMED_STEPS: usize = 2;

struct FormulaCard<'a> {
    title: String,
    formula: &'a Formula,
    unit: Unit,
    plot: Option<Plot>,
}

pub(super) fn cards(model: &Model, behaviour: &Behaviour) -> Markup {
    let mut cards = Vec::new();
    collect(model, &behaviour.steps, &mut cards);
    cards.sort_by_key(|card| (card.plot.is_none(), card.unit == Unit::Seconds));
    html! {
        @if !cards.is_empty() {
            h4 { "Formulas" }
            p.note.key {
                span.recorded { "recorded" } span.formula { "formula (crosses, if it reads more)" } span.threshold { "where a threshold lies" }
            }
            div.cards { @for card in cards { (card.render()) } }
        }
    }
}

fn collect<'a>(model: &Model, steps: &'a [Step], cards: &mut Vec<FormulaCard<'a>>) {
    // A title locates its step by the first call in some steps, as in "Branch before Store/Put".
    let title = |subject: &str, preposition: &str, steps| {
        let call = Walk::new(steps).find_map(|step| step.action.as_call());
        let callee = call.map(|call| model.short_label(&call.operation));
        callee.map_or(subject.into(), |callee| format!("{subject} {preposition} {callee}"))
    };
    for (index, Step { action, .. }) in steps.iter().enumerate() {
        let rest = &steps[index..];
        let mut add = |title, formula, unit| cards.extend(FormulaCard::new(title, formula, unit));
        match action {
            Action::Call(call) => {
                let callee = model.caption(action);
                if let Some(time) = &call.callee_time {
                    add(format!("Time of {callee} from here"), time, Unit::Seconds);
                }
                if let Some(transit) = &call.transit {
                    add(format!("Transit to {callee}"), transit, Unit::Seconds);
                }
                collect_fields(&format!("Sent to {callee}"), &call.arguments, cards);
            }
            Action::Return { status, reply } => {
                add("Status".into(), status, Unit::Plain);
                collect_fields("Reply", reply, cards);
            }
            Action::Work { seconds } => {
                add(title("Own time", "before", rest), seconds, Unit::Seconds)
            }
            Action::Let { name, value } | Action::Update { name, value } => {
                add(format!("The value {name}"), value, Unit::Plain)
            }
            Action::Loop(repeated) => match &repeated.domain {
                Domain::Count(count) => {
                    add(
                        title("Iterations of the loop", "around", &repeated.body),
                        count,
                        Unit::Plain,
                    );
                }
                Domain::Until { condition, .. } => {
                    let subject = title("Yes ends the loop", "around", &repeated.body);
                    add(subject, condition, Unit::Truth);
                }
                Domain::Elements(list) => {
                    collect_clauses(&title("Loop", "around", &repeated.body), list, None, cards);
                }
                Domain::Parts(parts) => {
                    let subject = title("Loop", "around", &repeated.body);
                    collect_clauses(&subject, &parts.of, Some(&parts.partition), cards);
                }
            },
            Action::Branch { guard, then, otherwise } => {
                add(branch_title(model, then, otherwise), guard, Unit::Truth)
            }
            Action::List { name, value } => {
                collect_clauses(&format!("The list {name}"), value, None, cards);
            }
            Action::Break {} | Action::Fork { .. } => {}
        }
        for block in action.blocks() {
            collect(model, block, cards);
        }
    }
}

/// Says where each arm leads, as in "Yes: Store/Put. No: return NOT_FOUND".
fn branch_title(model: &Model, then: &[Step], otherwise: &[Step]) -> String {
    let [yes, no] = [then, otherwise].map(|arm| {
        let is_telling = |step: &&Step| {
            matches!(step.action, Action::Call(_) | Action::Return { .. } | Action::Break {})
        };
        let steps = Walk::new(arm).filter(is_telling);
        let mut captions: Vec<_> = steps.map(|step| model.caption(&step.action)).collect();
        captions.dedup();
        match (&captions[..], arm.last()) {
            ([], Some(last)) => model.caption(&last.action),
            ([], None) => "nothing".to_owned(),
            _ => enumeration(&captions, MAX_NAMED_STEPS),
        }
    });
    format!("Yes: {yes}. No: {no}")
}

fn collect_clauses<'a>(
    subject: &str,
    list: &'a ListExpr,
    partition: Option<&'a Partition>,
    cards: &mut Vec<FormulaCard<'a>>,
) {
    let (key, size, total) = match partition {
        Some(Partition::Groups { key }) => (Some(key), None, None),
        Some(Partition::Batches { size, total }) => (None, size.as_ref(), total.as_deref()),
        None => (None, None, None),
    };
    let clauses = [
        ("yes keeps the element", list.filter.as_ref(), Unit::Truth),
        ("distinct key", list.distinct.as_ref(), Unit::Plain),
        ("sort key", list.sort.as_ref().map(|sort| &sort.key), Unit::Plain),
        ("elements taken", list.first.as_ref(), Unit::Plain),
        ("group key", key, Unit::Plain),
        ("batch size", size, Unit::Plain),
        ("weight of an element", total.map(|total| &total.weight), Unit::Plain),
        ("limit of a batch", total.map(|total| &total.limit), Unit::Plain),
    ];
    for (clause, formula, unit) in clauses {
        let card = |formula| FormulaCard::new(format!("{subject}: {clause}"), formula, unit);
        cards.extend(formula.and_then(card));
    }
}

fn collect_fields<'a>(message: &str, payload: &'a Payload, cards: &mut Vec<FormulaCard<'a>>) {
    for field in payload.fields.iter().filter(|field| !field.is_surrogate) {
        let title = format!("{message}: {}", Expr::Variable(field.target.clone()));
        cards.extend(FormulaCard::new(title, &field.value, Unit::Plain));
    }
    if let Some(bytes) = payload.other_bytes.as_ref().filter(|bytes| !bytes.rule.is_independent()) {
        cards.extend(FormulaCard::new(format!("{message}: other bytes"), bytes, Unit::Plain));
    }
}

impl<'a> FormulaCard<'a> {
    /// Returns `None` for a sure constant, and for a time that depends on nothing. Such times are in the
    /// flow diagram, and here they would crowd out the rest.
    fn new(title: String, formula: &'a Formula, unit: Unit) -> Option<Self> {
        let is_sure =
            matches!(formula.rule, Rule::Exact(_)) && formula.evidence.thresholds.is_empty();
        let is_trivial = formula.rule.is_independent() && (is_sure || unit == Unit::Seconds);
        (!is_trivial).then(|| Self { title, formula, unit, plot: plot(formula, unit) })
    }

    fn render(&self) -> Markup {
        let Formula { rule, evidence } = self.formula;
        let unexplained = match rule {
            Rule::Exact(_) => "none unexplained".to_owned(),
            Rule::Mostly { share, .. } => format!("{} unexplained", percent(1.0 - share)),
            Rule::Noisy { .. } => "the scatter is unexplained".to_owned(),
            Rule::Chance(_) if !rule.is_independent() => "only the chance is explained".to_owned(),
            Rule::Chance(_) | Rule::Random(_) => "all unexplained".to_owned(),
        };
        html! {
            figure.card {
                figcaption { (self.title) }
                code { @if self.unit == Unit::Seconds { (rule.as_time()) } @else { (rule) } }
                @if let Some(plot) = &self.plot { (plot.to_html()) }
                ul.note {
                    li.unexplained[!self.formula.is_explained() || evidence.is_thin()] {
                        (count(evidence.rows, "case")) ", " (unexplained)
                        @if evidence.is_thin() { "; thin evidence" }
                        @if evidence.is_overfit { "; may only memorise the recording" }
                    }
                    @for range in &evidence.ranges { li { (range.input) " recorded from " (apart([range.min, range.max]).join(" to ")) } }
                    @for gap in &evidence.thresholds { li { "threshold on " (gap.input) " between " (apart([gap.below, gap.above]).join(" and ")) } }
                    @if matches!(rule, Rule::Noisy { .. }) { li { (self.formula.remarks().pop().unwrap_or_default()) } }
                    @for alternative in &evidence.alternatives { li { "fits as well: " (alternative) } }
                }
            }
        }
    }
}

#[test]
fn each_clause_that_is_not_a_constant_has_a_card() {
    use seffer_model::testing::{bind_list, buy, call, model, parts, up_to};

    let best =
        bind_list("best", &["parts", "where parts[].found", "descending parts[].n", "first 4"]);
    let limit = up_to("len(best[].data)", "n", false);
    let batches = parts(&["best"], limit, Default::default(), vec![call("A", &[])]);
    let model = model(vec![buy(&[], vec![best, batches])]);
    let mut cards = Vec::new();
    collect(&model, &model.find("Front/Buy").unwrap().steps, &mut cards);
    let titles = [
        "The list best: yes keeps the element",
        "The list best: sort key",
        "Loop around Back/A: weight of an element",
        "Loop around Back/A: limit of a batch",
    ];
    assert_eq!(Vec::from_iter(cards.iter().map(|card| &card.title)), titles);
}

#[test]
fn the_card_of_a_branch_says_where_each_arm_leads() {
    use seffer_model::testing::{branch, buy, call, end, model, when};

    let large = vec![call("A", &[]), call("B", &[]), call("C", &[])];
    let steps =
        vec![when("found", vec![end("\"NOT_FOUND\"", &[])]), branch("n > 1", vec![], large)];
    let model = model(vec![buy(&[], steps)]);
    let mut cards = Vec::new();
    collect(&model, &model.find("Front/Buy").unwrap().steps, &mut cards);
    assert_eq!(cards[0].title, "Yes: return NOT_FOUND. No: nothing");
    assert_eq!(cards[1].title, "Yes: nothing. No: Back/A, Back/B and 1 more");
}
