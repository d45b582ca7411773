//! Lists what a what-if about a behaviour can change.

use std::collections::BTreeSet;

use seffer_model::{Action, Assignment, Behaviour, Domain, Expr, Formula, Location, Model, Step};
use seffer_proto::{Aspect, Path, Shape, Variable};

/// The form suggests this many targets of each kind.
const MAX_SUGGESTIONS: usize = 20;

/// The left side of a setting.
pub(super) enum Target<'a> {
    /// A variable of the request or of a reply.
    Variable(Variable),
    /// The unexplained count of the loop around a call.
    Repeat(String, &'a Formula),
    /// The unexplained branch or filter around a call.
    Chance(String),
}

/// What a target affects. The most telling targets come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Influence {
    Iterations,
    ControlFlow,
    Arguments,
    TimeOrReply,
    /// No formula names it, but it may be the length of a list that is passed on.
    Indirect,
}

impl Target<'_> {
    /// The target as `--set` takes it.
    pub(super) fn text(&self) -> String {
        match self {
            Self::Variable(variable) => Expr::Variable(variable.clone()).to_string(),
            Self::Repeat(text, _) | Self::Chance(text) => text.clone(),
        }
    }
}

/// The targets that the behaviour's steps and requests name, the most telling first.
pub(super) fn targets<'a>(model: &Model, behaviour: &'a Behaviour) -> Vec<Target<'a>> {
    let length = |list: &Path| Variable::new(list.clone(), Aspect::Len);
    let mut targets = Vec::new();
    // Of the lists that a loop reads side by side, only the first is offered.
    let mut seen = BTreeSet::new();
    for step in behaviour.walk() {
        let lists = step.action.lists();
        seen.extend(lists.iter().skip(1).map(|list| Target::Variable(length(list)).text()));
        let exprs = step.action.formulas().into_iter().filter_map(|formula| formula.rule.expr());
        let exprs: Vec<_> = exprs.collect();
        let aggregates = exprs.iter().flat_map(|expr| expr.inputs()).filter_map(Expr::as_aggregate);
        let aggregated = aggregates.filter_map(|aggregate| aggregate.list().map(Path::from));
        let lengths =
            lists.first().cloned().into_iter().chain(aggregated).map(|list| length(&list));
        let read = exprs.iter().flat_map(|expr| expr.variables()).cloned().chain(lengths);
        let read = read.map(|variable| Target::Variable(behaviour.in_message(variable)));
        targets.extend(read.chain(unexplained(step)).map(|it| (influence(&step.action), it)));
    }
    let in_request: BTreeSet<_> = request_fields(behaviour).map(|field| &field.target).collect();
    let size = Variable::new(Path::default(), Aspect::Size);
    let others = request_fields(behaviour).map(|field| field.target.clone()).chain([size]);
    // Leaving out a field that no step asks about only sets it to 0.
    let others = others.filter(|variable| variable.aspect != Aspect::Has);
    targets.extend(others.map(|variable| (Influence::Indirect, Target::Variable(variable))));
    targets.retain(|(_, target)| match target {
        Target::Variable(variable) => can_be_set(model, behaviour, variable),
        Target::Repeat(..) | Target::Chance(_) => true,
    });
    targets.sort_by_key(|(influence, target)| {
        let is_argument = matches!(target, Target::Variable(it) if in_request.contains(it));
        (*influence, !is_argument)
    });
    targets.into_iter().map(|(_, it)| it).filter(|it| seen.insert(it.text())).collect()
}

/// Whether `variable` is in a request or a reply, and is not the content of a string.
fn can_be_set(model: &Model, behaviour: &Behaviour, variable: &Variable) -> bool {
    let (location, Variable { path, aspect }) = behaviour.resolve(variable.clone());
    let message = match &location {
        Location::Request(operation) => model.types(operation).0,
        Location::Reply(operation) => model.types(operation).1,
        Location::Local(_) => return false,
    };
    match model.schema.field_at(message, path.segments()) {
        Some(field) => {
            aspect != Aspect::Value || !matches!(field.shape, Shape::Text | Shape::Bytes)
        }
        // A status, a whole message and the case of a oneof are no fields.
        None => aspect != Aspect::Len,
    }
}

/// The [`targets`], the statuses of the calls, and the deployments of the components next to it.
pub(super) fn suggestions(model: &Model, behaviour: &Behaviour) -> Vec<String> {
    let targets = targets(model, behaviour);
    let mut texts: Vec<_> = targets.iter().take(MAX_SUGGESTIONS).map(Target::text).collect();
    let calls: Vec<_> = behaviour.calls().take(MAX_SUGGESTIONS).collect();
    texts.extend(calls.iter().map(|call| format!("{}.status", call.name)));
    let own = &behaviour.operation.component;
    for name in [own].into_iter().chain(calls.iter().map(|call| &call.operation.component)) {
        texts.extend(["workers", "cores", "replicas"].map(|size| format!("{size}({name})")));
    }
    let pools = model.component(own).into_iter().flat_map(|component| &component.pools);
    texts.extend(pools.map(|pool| format!("connections({own}, {})", pool.callee)));
    let mut seen = BTreeSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    texts
}

/// Lists the fields of the recorded requests, except for those that hold surrogates.
pub(super) fn request_fields(behaviour: &Behaviour) -> impl Iterator<Item = &Assignment> {
    let fields = behaviour.requests.iter().flat_map(|class| &class.request.fields);
    fields.filter(|field| !field.is_surrogate)
}

fn influence(action: &Action) -> Influence {
    match action {
        Action::Loop(repeated) if matches!(repeated.domain, Domain::Until { .. }) => {
            Influence::ControlFlow
        }
        Action::Loop(_) | Action::List { .. } => Influence::Iterations,
        Action::Break {} | Action::Branch { .. } | Action::Fork { .. } => Influence::ControlFlow,
        Action::Call(_) | Action::Let { .. } | Action::Update { .. } => Influence::Arguments,
        Action::Work { .. } | Action::Return { .. } => Influence::TimeOrReply,
    }
}

/// The target that changes a branch or a loop that is left to chance.
fn unexplained(step: &Step) -> Option<Target<'_>> {
    let text = step.action.setting_target()?;
    Some(match step.action.as_loop().map(|repeated| &repeated.domain) {
        Some(Domain::Count(formula) | Domain::Until { condition: formula, .. }) => {
            Target::Repeat(text, formula)
        }
        Some(Domain::Elements(_) | Domain::Parts(_)) | None => Target::Chance(text),
    })
}

#[test]
fn the_content_of_a_string_and_the_length_of_a_list_of_replies_are_not_offered() {
    use seffer_model::testing::{buy, call, each, keeping, model};

    let calls = keeping(each(&["files"], vec![call("A", &[("data", "data")])]), "all", "a");
    let model = model(vec![buy(&[], vec![calls, call("B", &[("n", "len(all)")])])]);
    let offered = targets(&model, model.find("Front/Buy").unwrap());
    assert_eq!(Vec::from_iter(offered.iter().map(Target::text)), ["len(files)", "encoded_size()"]);
}
