//! Reads settings such as `population=500`.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// A parameter that does not exist, or a value that it cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParameterError(String);

/// Stores a value, or says what it must be.
pub(super) type Setter<T> = fn(&mut T, &str) -> Result<(), String>;
pub(super) type Choices<T> = &'static [(&'static str, T)];

pub(super) const FLAGS: Choices<bool> = &[("true", true), ("false", false)];

/// `all` with the parameter that `setting` names changed.
pub(super) fn changed<T>(
    mut all: T,
    setters: &[(&str, Setter<T>)],
    setting: &str,
) -> Result<T, ParameterError> {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let spelling = name.trim().to_ascii_lowercase().replace('_', "-");
    let Some((name, set)) = setters.iter().find(|(known, _)| *known == spelling) else {
        let known = setters.iter().map(|(known, _)| *known).collect::<Vec<_>>().join(", ");
        return Err(ParameterError(format!("write NAME=VALUE, where NAME is one of {known}")));
    };
    set(&mut all, value.trim())
        .map_err(|wanted| ParameterError(format!("`{name}` must be {wanted}")))?;
    Ok(all)
}

pub(super) fn whole(
    place: &mut usize,
    text: &str,
    range: RangeInclusive<usize>,
) -> Result<(), String> {
    bounded(place, text, &range).map_err(|limits| format!("a whole number {limits}"))
}

pub(super) fn share(place: &mut f64, text: &str, range: RangeInclusive<f64>) -> Result<(), String> {
    bounded(place, text, &range).map_err(|limits| format!("a number {limits}"))
}

fn bounded<T>(place: &mut T, text: &str, range: &RangeInclusive<T>) -> Result<(), String>
where
    T: FromStr + PartialOrd + Display,
{
    let value = text.parse().ok().filter(|value| range.contains(value));
    *place = value.ok_or_else(|| format!("from {} to {}", range.start(), range.end()))?;
    Ok(())
}

pub(super) fn choice<T: Copy>(
    place: &mut T,
    text: &str,
    choices: &[(&str, T)],
) -> Result<(), String> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    *place = chosen.ok_or_else(|| format!("one of {}", names()))?.1;
    Ok(())
}
