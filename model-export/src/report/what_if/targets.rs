//! Lists what a what-if about a behaviour can change.

use std::collections::BTreeSet;

use seffer_model::{Action, Assignment, Behaviour, Domain, Expr, Formula, Model, Step, Walk};
use seffer_proto::{Aspect, Name, Path, Variable};

/// The form suggests this many targets of each kind.
const MAX_SUGGESTIONS: usize = 20;

/// The left side of a setting.
pub(super) enum Target<'a> {
    /// A variable of the request or of a reply.
    Variable(Variable),
    /// The unexplained count of the loop around a call.
    Repeat(&'a Name, &'a Formula),
    /// The unexplained branch or filter around a call.
    Chance(&'a Name),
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
            Self::Repeat(call, _) => format!("repeat({call})"),
            Self::Chance(call) => format!("chance({call})"),
        }
    }
}

/// The targets that the behaviour's steps and requests name, the most telling first.
pub(super) fn targets(behaviour: &Behaviour) -> Vec<Target<'_>> {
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
    targets.extend(others.map(|variable| (Influence::Indirect, Target::Variable(variable))));
    targets.sort_by_key(|(influence, target)| {
        let is_argument = matches!(target, Target::Variable(it) if in_request.contains(it));
        (*influence, !is_argument)
    });
    targets.into_iter().map(|(_, it)| it).filter(|it| seen.insert(it.text())).collect()
}

/// The [`targets`], the statuses of the calls, and the deployments of the components next to it.
pub(super) fn suggestions(model: &Model, behaviour: &Behaviour) -> Vec<String> {
    let targets = targets(behaviour);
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

/// The target that changes a branch or a loop that is left to chance. It is named after a call inside.
fn unexplained(step: &Step) -> Option<Target<'_>> {
    let formula = step.action.decisions().into_iter().find(|it| !it.is_explained())?;
    let blocks = step.action.blocks();
    let direct = blocks.iter().flat_map(|block| block.iter());
    let nested = blocks.iter().flat_map(|block| Walk::new(block));
    let call = &direct.chain(nested).find_map(|step| step.action.as_call())?.name;
    match step.action.as_loop().map(|repeated| &repeated.domain) {
        Some(Domain::Count(_) | Domain::Until { .. }) => Some(Target::Repeat(call, formula)),
        Some(Domain::Elements(_) | Domain::Parts(_)) | None => Some(Target::Chance(call)),
    }
}
