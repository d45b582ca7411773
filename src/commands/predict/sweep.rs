//! Ranges of values, as in `--set 'len(files)=1..1000'` and `--rate 10..500`.

use anyhow::{Result, bail, ensure};
use seffer_model::Traffic;

/// An evenly spaced range is cut into at most this many steps.
const MAX_STEPS: f64 = 20.0;

pub(super) struct Sweep<'a> {
    pub(super) target: &'a str,
    pub(super) values: Vec<f64>,
}

impl<'a> Sweep<'a> {
    /// Reads `TARGET=LOW..HIGH`. Gives `None` if the setting has a single value.
    pub(super) fn parse(setting: &'a str) -> Result<Option<Self>> {
        let Some((target, range)) = setting.split_once('=') else { return Ok(None) };
        let Some((low, high)) = range.split_once("..") else { return Ok(None) };
        let number = |text: &str| text.trim().parse().ok().filter(|n: &f64| n.abs() < 1e15);
        let (low, high) = match (number(low), number(high)) {
            (Some(low), Some(high)) => (low, high),
            (None, None) => return Ok(None),
            _ => bail!("cannot set `{setting}`: a range has a number at each end, as in 1..1000"),
        };
        ensure!(low < high, "cannot set `{setting}`: the range is empty");
        // `chance(a)=0..1` and `found=0.0..1.0` mean probabilities, although their ends are whole.
        let is_whole = low.fract() == 0.0
            && high.fract() == 0.0
            && !(range.contains(".0") && high <= 1.0)
            && !target.trim().starts_with("chance(");
        Ok(Some(Self { target: target.trim(), values: values(low, high, is_whole) }))
    }
}

/// One load, or those of a range in ascending order.
#[derive(Clone)]
pub(super) struct Loads(pub(super) Vec<Traffic>);

impl Loads {
    pub(super) fn rates(text: &str) -> Result<Self, &'static str> {
        let rate = |text: &str| text.trim().parse().ok().filter(|rate| (1e-9..1e15).contains(rate));
        let rates = one_or_range(text, rate, false);
        let rates = rates.ok_or(
            "expected requests per second above 0, such as 200, or a rising range such as 10..500",
        )?;
        Ok(Self(rates.into_iter().map(Traffic::Rate).collect()))
    }

    pub(super) fn users(text: &str) -> Result<Self, &'static str> {
        let users = |text: &str| text.trim().parse::<u32>().ok().filter(|n| *n > 0).map(f64::from);
        let users = one_or_range(text, users, true);
        let users = users.ok_or(
            "expected a number of users above 0, such as 16, or a rising range such as 1..64",
        )?;
        Ok(Self(users.into_iter().map(|users| Traffic::Users(users as u32)).collect()))
    }
}

fn one_or_range(text: &str, read: fn(&str) -> Option<f64>, is_whole: bool) -> Option<Vec<f64>> {
    let Some((low, high)) = text.split_once("..") else { return Some(vec![read(text)?]) };
    let (low, high) = (read(low)?, read(high)?);
    (low < high).then(|| values(low, high, is_whole))
}

/// Both ends, and round numbers between them: evenly spaced, or 1, 2, 5, 10 over a wide range.
fn values(low: f64, high: f64, is_whole: bool) -> Vec<f64> {
    let least_power = if is_whole { 0 } else { -9 };
    let mut round_numbers = (least_power..16).flat_map(|power| {
        [1, 2, 5].map(|digit| format!("{digit}e{power}").parse().unwrap_or(f64::MAX))
    });
    let inner: Vec<f64> = if low > 0.0 && high / low >= 100.0 {
        round_numbers.collect()
    } else {
        let step =
            round_numbers.find(|step| (high - low) / step <= MAX_STEPS).unwrap_or(high - low);
        let multiple = |nth: u8| ((low / step).floor() + f64::from(nth)) * step;
        (1..=MAX_STEPS as u8 + 1).map(|nth| (multiple(nth) * 1e9).round() / 1e9).collect()
    };
    let inner = inner.into_iter().filter(|value| low < *value && *value < high);
    [low].into_iter().chain(inner).chain([high]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_its_ends_and_round_numbers_between() {
        let of = |text| Sweep::parse(text).unwrap().map(|sweep| sweep.values);
        assert_eq!(of("n=3..6").unwrap(), [3.0, 4.0, 5.0, 6.0]);
        assert_eq!(of("n=1..120").unwrap(), [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 120.0]);
        assert_eq!(of("n=-7..44").unwrap()[..3], [-7.0, -5.0, 0.0]);
        assert_eq!(of("chance(a)=0..1").unwrap()[..4], [0.0, 0.05, 0.1, 0.15]);
        assert_eq!([of("n=3"), of("name=a..b")], [None, None]);
        assert!(Sweep::parse("n=5..5").is_err() && Sweep::parse("n=5..").is_err());
    }
}
