//! Writes the intermediate representation as the XMI files of PCM 5.2.
//!
//! In XMI, an element's tag is the *feature* of its parent that holds it, and `xsi:type` is its
//! *class*. A reference is an attribute within a file, and a child with an `href` between files.

mod deployment;
mod eclipse;
mod element;
mod monitors;
mod repository;
mod seff;
mod sequence;
mod usage;

use std::fmt::Display;

use super::ir::{Component, Id, PassiveResource, PcmModel, ProvidedRole, Resource};
use crate::File;
use element::Element;

/// The stem of the models' file names. It is the same in every project, so that references to an
/// export survive a change of its folder.
const STEM: &str = "seffer";
const PCM: &str = "http://palladiosimulator.org/PalladioComponentModel";
const STOEX: &str = "http://sdq.ipd.uka.de/StochasticExpressions/2.2";
const RESOURCE_TYPES: &str = "pathmap://PCM_MODELS/Palladio.resourcetype";

/// Writes the project for the folder with this name. The `warnings` become its comment.
pub(super) fn files(pcm: &PcmModel, folder: &str, warnings: &[String]) -> Vec<File> {
    let project = eclipse::project_name(folder);
    let monitors = monitors::monitors(pcm);
    let file = |name: String, root: Element| File { name, text: root.to_document() };
    let model = |extension, root| file(format!("{STEM}.{extension}"), root);
    vec![
        model("repository", repository::repository(pcm)),
        model("system", deployment::system(pcm)),
        model("resourceenvironment", deployment::environment(pcm)),
        model("allocation", deployment::allocation(pcm)),
        model("usagemodel", usage::usage_model(&pcm.scenario)),
        model("monitorrepository", monitors::monitor_repository(&monitors)),
        model("measuringpoint", monitors::measuring_points(monitors, &project)),
        // Eclipse lists a launch under its file's name.
        file(format!("{project}.launch"), eclipse::launch(&project)),
        file(".project".to_owned(), eclipse::description(&project, warnings)),
    ]
}

/// Makes the root of a model, with a lower-case namespace prefix for each of PCM's `packages`.
fn root(tag: &'static str, packages: &[&str]) -> Element {
    let root = Element::new(tag)
        .set("xmi:version", "2.0")
        .set("xmlns:xmi", "http://www.omg.org/XMI")
        .set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
    packages.iter().fold(root, |root, package| {
        let prefix = package.trim_start_matches("Core/").to_lowercase();
        root.set(&format!("xmlns:{prefix}"), format!("{PCM}/{package}/5.2"))
    })
}

fn specification(feature: &'static str, stoex: impl Display) -> Element {
    Element::new(feature).set("specification", stoex)
}

/// Refers to an element in the project's file with the given `extension`.
fn link(feature: &'static str, extension: &str, target: impl Display) -> Element {
    Element::new(feature).set("href", format!("{STEM}.{extension}#{target}"))
}

/// Names the project's file with the given `extension` in Eclipse's workspace.
fn workspace_uri(project: &str, extension: &str) -> String {
    format!("platform:/resource/{project}/{STEM}.{extension}")
}

/// Refers to one of the resource types and schedulers that come with Palladio.
fn built_in(feature: &'static str, id: &str) -> Element {
    Element::new(feature).set("href", format!("{RESOURCE_TYPES}#{id}"))
}

fn resource_type(feature: &'static str, resource: Resource) -> Element {
    match resource {
        Resource::Cpu => built_in(feature, "_oro4gG3fEdy4YaaT-RYrLQ"),
        Resource::Delay => built_in(feature, "_nvHX4KkREdyEA_b89s7q9w"),
    }
}

/// The `prefix` is `"provides"` for a component's role, and `"entry"` for the system's copy of it.
fn role_id(prefix: &str, role: &ProvidedRole) -> Id {
    Id::new(prefix).join(&role.component.id()).join(&role.interface)
}

fn required_role_id(caller: &Component, role: &ProvidedRole) -> Id {
    Id::new("requires").join(&caller.id()).join(&role_id("of", role))
}

fn passive_resource_id(component: &Component, resource: &PassiveResource) -> Id {
    match &resource.callee {
        Some(callee) => Id::new("connections").join(&component.id()).child(callee),
        None => Id::new("workers").join(&component.id()),
    }
}
