//! The operations that stand in for PCM's missing local variables.

use crate::palladio::id::Id;
use crate::palladio::routine::{Host, Purpose, Routine};
use crate::palladio::stoex::{Characterisation, INNER, Key, RETURN, Term, Type};
use crate::palladio::tree::{Action, Kind, Usage};

const NUMBER: Characterisation = Characterisation::Value(Type::Number);

/// The call that sets `key` to `value`.
pub(super) fn hold(host: &Host, step: &Id, key: &Key, value: Term) -> Action {
    let (purpose, characterisation) = if key.is_count() {
        (Purpose::HoldCount, Characterisation::NumberOfElements)
    } else {
        (Purpose::Hold, Characterisation::Value(key.value_type()))
    };
    let (argument, result) = hold_keys(characterisation);
    let kind = Kind::Call {
        routine: Routine::new(host, purpose),
        inputs: vec![Usage::new(argument, value)],
        outputs: vec![Usage::new(key.clone(), Term::Read(result))],
    };
    let id = key.segments.iter().fold(step.child("set"), |id, segment| id.child(segment));
    Action { id, name: format!("set {key}"), kind }
}

/// The variable and the value, if `action` was made by [`hold`].
pub(super) fn as_hold(action: &Action) -> Option<(&Key, &Term)> {
    let Kind::Call { routine, inputs, outputs } = &action.kind else { return None };
    let holds = matches!(routine.purpose, Purpose::Hold | Purpose::HoldCount);
    match (&inputs[..], &outputs[..]) {
        ([input], [output]) if holds => Some((&output.key, &input.value)),
        _ => None,
    }
}

/// One call that makes all `keys` read as unset.
pub(super) fn clear(host: &Host, keys: impl IntoIterator<Item = Key>) -> Action {
    let unset = |key: Key| Usage { value: Term::unset(key.value_type()), key };
    let kind = Kind::Call {
        routine: Routine::new(host, Purpose::Hold),
        inputs: vec![unset(hold_keys(NUMBER).0)],
        outputs: keys.into_iter().map(unset).collect(),
    };
    Action { id: Id::new("declare"), name: "declare variables".to_owned(), kind }
}

/// The call that sets `key` to the total of `count` evaluations of `term`.
pub(super) fn sum(host: &Host, key: &Key, count: Term, term: Term) -> Kind {
    let (count_key, term_key) = sum_keys();
    Kind::Call {
        routine: Routine::new(host, Purpose::Sum),
        inputs: vec![Usage::new(count_key, count), Usage::new(term_key, term)],
        outputs: vec![Usage::new(key.clone(), Term::Read(Key::new(&[RETURN], NUMBER)))],
    }
}

pub(super) fn hold_seff(counts: bool) -> Vec<Action> {
    let (argument, result) =
        hold_keys(if counts { Characterisation::NumberOfElements } else { NUMBER });
    vec![give(result, &argument)]
}

pub(super) fn sum_seff(host: &Host) -> Vec<Action> {
    let ((count, term), total) = (sum_keys(), Key::new(&["total"], NUMBER));
    let (start, turn) = (Id::new("entry"), Id::new("add"));
    let body = vec![hold(host, &turn, &total, Term::from(&total) + &term)];
    vec![
        hold(host, &start, &total, 0.0.into()),
        Action {
            id: turn,
            name: "add".into(),
            kind: Kind::Loop { count: Term::Read(count), body },
        },
        give(Key::new(&[RETURN], NUMBER), &total),
    ]
}

fn hold_keys(characterisation: Characterisation) -> (Key, Key) {
    (Key::new(&["value"], characterisation), Key::new(&[RETURN], characterisation))
}

fn sum_keys() -> (Key, Key) {
    (Key::new(&["terms"], Characterisation::NumberOfElements), Key::new(&["terms", INNER], NUMBER))
}

fn give(result: Key, source: &Key) -> Action {
    let kind = Kind::SetResults(vec![Usage::new(result, source.into())]);
    Action { id: Id::new("return"), name: "return".to_owned(), kind }
}
