//! Replaces provisional names such as `#call17.0` by readable ones such as `lookup`.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{
    Action, Behaviour, Call, Domain, Expr, ListExpr, Loop, Partition, Parts, Step, Walk,
    reserved_words,
};
use seffer_proto::{Aspect, Name, Path, Schema, Segment};

use crate::structure::is_provisional;

/// Returns the new form of each provisional name.
pub(super) fn give_names(schema: &Schema, behaviour: &mut Behaviour) -> BTreeMap<Name, Name> {
    let names = choose(schema, behaviour);
    let rename = |name: &mut Name| *name = names.get(name).unwrap_or(name).clone();
    let rename_path = |path: &mut Path| {
        if let Some(name) = path.root().and_then(|root| names.get(root)) {
            *path = Path::named(name.clone()).join(&path.segments()[1..]);
        }
    };
    let is_known = |expr: &Expr| {
        let mut roots = expr.variables().into_iter().filter_map(|variable| variable.path.root());
        roots.all(|root| names.contains_key(root) || !is_provisional(root))
    };
    behaviour.visit_mut(&mut |step| {
        bound_names(&mut step.action).into_iter().for_each(rename);
        step.action.list_mut().into_iter().flat_map(|list| &mut list.lists).for_each(rename_path);
        for formula in step.action.formulas_mut() {
            formula.evidence.alternatives.retain(is_known);
            for expr in formula.exprs_mut() {
                *expr = expr.rewrite(&mut |part| {
                    let Expr::Variable(variable) = part else { return None };
                    let mut variable = variable.clone();
                    rename_path(&mut variable.path);
                    Some(Expr::Variable(variable))
                });
            }
        }
    });
    names
}

/// The names that a step binds or refers to outside its formulas and lists.
fn bound_names(action: &mut Action) -> Vec<&mut Name> {
    match action {
        Action::Call(Call { name, .. })
        | Action::Let { name, .. }
        | Action::List { name, .. }
        | Action::Update { name, .. } => vec![name],
        Action::Loop(repeated) => {
            let Loop { index, domain, replies, .. } = &mut **repeated;
            let mut names = vec![index];
            if let Domain::Parts(parts) = domain {
                names.push(&mut parts.name);
            }
            names.extend(replies.iter_mut().flat_map(|list| [&mut list.name, &mut list.of]));
            names
        }
        _ => Vec::new(),
    }
}

/// Maps each provisional name to the first of its preferred names that is still free.
fn choose(schema: &Schema, behaviour: &Behaviour) -> BTreeMap<Name, Name> {
    let mut taken: BTreeSet<String> = reserved_words().map(str::to_owned).collect();
    let method = schema.methods.get(&behaviour.operation.method);
    if let Some(request) = method.and_then(|method| schema.messages.get(&method.request)) {
        let fields = request.fields.iter().map(|field| &field.name);
        taken.extend(fields.chain(request.oneofs()).map(|name| name.to_string()));
    }
    let mut names = BTreeMap::new();
    for (provisional, preferred) in
        behaviour.walk().flat_map(|step| wishes(&step.action, behaviour))
    {
        if !names.contains_key(provisional) {
            let numbered = (2..).map(|nth| format!("{}_{nth}", preferred[0]));
            let name =
                preferred.iter().cloned().chain(numbered).find(|name| taken.insert(name.clone()));
            names.insert(provisional.clone(), name.unwrap_or_default().into());
        }
    }
    names
}

/// The names that a step binds, each with the names that would suit it, the best first.
fn wishes<'a>(action: &'a Action, behaviour: &Behaviour) -> Vec<(&'a Name, Vec<String>)> {
    let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
    match action {
        Action::Call(call) => vec![(&call.name, for_call(call, behaviour))],
        Action::Let { name, .. } => vec![(name, for_let(name, behaviour))],
        Action::List { name, value } => vec![(name, for_list(value))],
        Action::Loop(repeated) => {
            let mut wishes = match &repeated.domain {
                Domain::Parts(Parts { name, partition, .. }) => {
                    let part = if matches!(partition, Partition::Groups { .. }) {
                        "group"
                    } else {
                        "batch"
                    };
                    vec![(name, words(&[part])), (&repeated.index, words(&["b"]))]
                }
                _ => vec![(&repeated.index, words(&["i", "j", "k"]))],
            };
            wishes.extend(
                repeated.replies.iter().map(|list| (&list.name, words(&["replies", "results"]))),
            );
            wishes
        }
        _ => Vec::new(),
    }
}

/// A call is named after its method, or after its service if several services have that method.
fn for_call(call: &Call, behaviour: &Behaviour) -> Vec<String> {
    let operation = &call.operation;
    let [service, method] = [operation.short_service(), operation.short_method()].map(snake_case);
    let shared = behaviour.calls().any(|other| {
        other.operation != *operation && other.operation.short_method() == operation.short_method()
    });
    let repeated = behaviour.calls().filter(|other| other.operation == *operation).count() > 1;
    let both = format!("{service}_{method}");
    let short = if shared { service } else { method };
    if repeated { vec![short] } else { vec![short, both] }
}

/// A derived list is named after its source and its last clause, as in `distinct_ids`.
fn for_list(list: &ListExpr) -> Vec<String> {
    let source = list.lists[0].leaf().filter(|leaf| !is_provisional(leaf));
    let source = source.map_or("elements".to_owned(), |leaf| snake_case(leaf));
    let clause = match list {
        ListExpr { first: Some(_), sort: Some(_), .. } => "top",
        ListExpr { first: Some(_), .. } => "first",
        ListExpr { sort: Some(_), .. } => "sorted",
        ListExpr { distinct: Some(_), .. } => "distinct",
        ListExpr { filter: Some(_), .. } => "selected",
        _ => "all",
    };
    vec![format!("{clause}_{source}")]
}

/// A running value is named after what it adds up or keeps.
fn for_running(name: &Name, behaviour: &Behaviour) -> Option<Vec<String>> {
    let value = behaviour.walk().find_map(|step| match &step.action {
        Action::Update { name: other, value } if other == name && !value.rule.is_independent() => {
            value.rule.expr()
        }
        _ => None,
    })?;
    let fields = value.variables().into_iter().filter_map(|variable| variable.path.leaf());
    let field = fields.filter(|leaf| !is_provisional(leaf)).map(|leaf| snake_case(leaf)).next();
    Some(match (value, field) {
        (Expr::Variable(_), Some(field)) => vec![format!("last_{field}")],
        (_, Some(field)) => vec!["total".to_owned(), format!("total_{field}")],
        (_, None) => vec!["calls".to_owned()],
    })
}

/// A `let` is named after the first field that it reads.
fn for_let(name: &Name, behaviour: &Behaviour) -> Vec<String> {
    if let Some(names) = for_running(name, behaviour) {
        return names;
    } else if name.starts_with("#key") {
        return vec!["key".to_owned(), "group_key".to_owned()];
    }
    let mut values = behaviour.walk().filter_map(|step| match &step.action {
        Action::Let { name: other, value } if other == name => value.rule.expr(),
        _ => None,
    });
    let named = values.find_map(|value| value.variables().into_iter().next());
    let Some(variable) = named else { return for_flag(name, behaviour) };
    let leaf = variable.path.segments().iter().rev().find_map(|segment| match segment {
        Segment::Field(name) if !is_provisional(name) => Some(snake_case(name)),
        _ => None,
    });
    let leaf = leaf.unwrap_or_else(|| "value".to_owned());
    match variable.aspect {
        Aspect::Value => vec![leaf],
        Aspect::Has => vec![format!("has_{leaf}")],
        _ => vec!["size".to_owned(), format!("{leaf}_size")],
    }
}

/// A flag that says which arm of a branch ran is named after the first call in that arm.
fn for_flag(name: &Name, behaviour: &Behaviour) -> Vec<String> {
    let sets =
        |step: &Step| matches!(&step.action, Action::Let { name: other, .. } if other == name);
    let mut arms = behaviour.walk().flat_map(|step| step.action.blocks());
    let call = arms
        .find(|arm| arm.iter().any(sets))
        .and_then(|arm| Walk::new(arm).find_map(|it| it.action.as_call()));
    let Some(call) = call else { return vec!["value".to_owned()] };
    for_call(call, behaviour).into_iter().map(|call| format!("did_{call}")).collect()
}

fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let after_word = at > 0
            && (letters[at - 1].is_lowercase()
                || letters.get(at + 1).is_some_and(|next| next.is_lowercase()));
        if letter.is_uppercase() && after_word && !snake.ends_with('_') {
            snake.push('_');
        }
        snake.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
    }
    // A route or a query has many words, of which the first few will do.
    let most = if name.contains(' ') { 3 } else { usize::MAX };
    let words: Vec<&str> = snake.split('_').filter(|word| !word.is_empty()).take(most).collect();
    let snake = words.join("_");
    if snake.starts_with(char::is_alphabetic) { snake } else { format!("call_{snake}") }
}
