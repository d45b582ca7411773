//! Settings such as `workers(Db)=8`, which ask about another deployment.

use std::collections::BTreeSet;
use std::fmt;

use seffer_proto::{Name, did_you_mean};

use super::setting::Amount;
use crate::units::percent;
use crate::{Component, ConnectionPool, Model};

/// A number in a component's deployment.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::predict) enum Size {
    Workers(Name),
    Cores(Name),
    Replicas(Name),
    Connections { caller: Name, callee: Name },
}

impl Size {
    /// Reads `function(argument)`. Returns `None` if that is no size.
    pub(super) fn parse(function: &str, argument: &str) -> Option<Result<Self, &'static str>> {
        Some(match (function, argument.split_once(',')) {
            ("workers", _) => Ok(Self::Workers(argument.into())),
            ("cores", _) => Ok(Self::Cores(argument.into())),
            ("replicas", _) => Ok(Self::Replicas(argument.into())),
            ("connections", Some((caller, callee))) => {
                Ok(Self::Connections { caller: caller.trim().into(), callee: callee.trim().into() })
            }
            ("connections", None) => {
                Err("name a caller and a callee, as in connections(Web, Db)=8")
            }
            _ => return None,
        })
    }

    pub(super) fn change(&self, model: &mut Model, amount: Amount) -> Result<(), String> {
        let changed = |present: Option<f64>, most: u32| match amount.of(present) {
            Some(size) if size.fract() == 0.0 && (1.0..=most.into()).contains(&size) => {
                Ok(size as u32)
            }
            Some(_) => Err(format!("the result must be a whole number from 1 to {most}")),
            None => Err("the model has no such limit to scale; give one with --set".to_owned()),
        };
        let limit = |present: Option<u32>| changed(present.map(f64::from), Component::MAX_SIZE);
        match self {
            Self::Workers(name) => {
                let component = component_mut(model, name)?;
                component.workers = Some(limit(component.workers)?);
            }
            Self::Cores(name) => {
                let component = component_mut(model, name)?;
                let present = component.cores.map(f64::from).or(component.available_cores);
                component.cores = Some(changed(present, Component::MAX_SIZE)?);
            }
            Self::Replicas(name) => {
                let component = component_mut(model, name)?;
                component.replicas =
                    changed(Some(component.replicas.into()), Component::MAX_REPLICAS)?;
            }
            Self::Connections { caller, callee } => {
                let (caller, callee) = (find(model, caller)?, find(model, callee)?);
                if !model.has_calls(&caller, &callee) {
                    return Err(format!("{caller} does not call {callee}"));
                }
                let pools = &mut component_mut(model, &caller)?.pools;
                match pools.iter_mut().find(|pool| pool.callee == callee) {
                    Some(pool) => pool.connections = limit(Some(pool.connections))?,
                    None => pools.push(ConnectionPool::new(callee, limit(None)?)),
                }
            }
        }
        Ok(())
    }

    /// A warning if `model`, which has not been changed, knows too little to answer for this size.
    pub(super) fn doubt(&self, model: &Model) -> Option<String> {
        let Self::Cores(name) = self else { return None };
        let name = find(model, name).ok()?;
        let mut own = model.behaviours.iter().filter(|it| it.operation.component == name);
        if own.all(|behaviour| behaviour.cpu_share.is_some()) {
            return None;
        }
        let share = model.component(&name).and_then(|component| component.core_share);
        Some(format!(
            "the CPU time of {name} was not read, so {} its own time is taken to need a core; \
             record with `pid` or `cgroup`",
            share.map_or("all".to_owned(), |share| format!("{} of", percent(share)))
        ))
    }
}

/// The component that a user means by `name`, in any case of letters.
fn find(model: &Model, name: &str) -> Result<Name, String> {
    let names: BTreeSet<&Name> =
        model.behaviours.iter().map(|it| &it.operation.component).collect();
    let exact = names.iter().find(|known| ****known == *name);
    match exact.or_else(|| names.iter().find(|known| known.eq_ignore_ascii_case(name))) {
        Some(&known) => Ok(known.clone()),
        None => {
            let names: Vec<&str> = names.into_iter().map(|known| &**known).collect();
            let all = format!("the components are {}", names.join(", "));
            Err(format!("no component is named `{name}`; {}", did_you_mean(name, &names, &all)))
        }
    }
}

fn component_mut<'a>(model: &'a mut Model, name: &str) -> Result<&'a mut Component, String> {
    let name = find(model, name)?;
    let components = &mut model.components;
    let position = components.iter().position(|it| it.name == name).unwrap_or_else(|| {
        components.push(Component::new(name));
        components.len() - 1
    });
    Ok(&mut components[position])
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workers(name) => write!(f, "workers({name})"),
            Self::Cores(name) => write!(f, "cores({name})"),
            Self::Replicas(name) => write!(f, "replicas({name})"),
            Self::Connections { caller, callee } => write!(f, "connections({caller}, {callee})"),
        }
    }
}
