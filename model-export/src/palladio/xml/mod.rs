//! Writes an [`Architecture`] as the XMI files of PCM 5.2.

mod behaviour;
mod deployment;
mod element;
mod repository;
mod usage;

use super::File;
use super::id::Id;
use super::routine::{Host, Port};
use super::tree::{Architecture, Resource};
use element::Element;

const PCM: &str = "http://palladiosimulator.org/PalladioComponentModel";
const RESOURCE_TYPES: &str = "pathmap://PCM_MODELS/Palladio.resourcetype";

/// The files of the project `name`. The `warnings` travel with it, as its comment.
pub(super) fn files(name: &str, architecture: &Architecture, warnings: &[String]) -> Vec<File> {
    let project = Writer { name, architecture };
    let models = [
        ("repository", project.repository()),
        ("system", project.system()),
        ("resourceenvironment", project.environment()),
        ("allocation", project.allocation()),
        ("usagemodel", project.usage_model()),
    ];
    let models = models.map(|(kind, root)| (format!("{name}.{kind}"), root));
    let files = models.into_iter().chain([(".project".to_owned(), project.description(warnings))]);
    files.map(|(name, root)| File { name, text: root.to_document() }).collect()
}

struct Writer<'a> {
    name: &'a str,
    architecture: &'a Architecture,
}

impl Writer<'_> {
    /// A reference to an element in another of the project's files.
    fn link(&self, feature: &'static str, file: &str, target: impl std::fmt::Display) -> Element {
        Element::new(feature).set("href", format!("{}.{file}#{target}", self.name))
    }

    /// What Eclipse needs to import the folder.
    fn description(&self, warnings: &[String]) -> Element {
        Element::new("projectDescription")
            .child(Element::new("name").text(self.name))
            .child(Element::new("comment").text(&warnings.join(". ")))
            .children(["projects", "buildSpec", "natures"].map(Element::new))
    }
}

/// The root of a model that uses the given prefixes of PCM's packages.
fn root(tag: &'static str, prefixes: &[&str]) -> Element {
    let namespace = |prefix: &str| {
        let package = match prefix {
            "stoex" => return "http://sdq.ipd.uka.de/StochasticExpressions/2.2".to_owned(),
            "repository" => "Repository",
            "seff" => "SEFF",
            "system" => "System",
            "composition" => "Core/Composition",
            "resourceenvironment" => "ResourceEnvironment",
            "allocation" => "Allocation",
            "usagemodel" => "UsageModel",
            _ => unreachable!("{prefix} is no package of PCM"),
        };
        format!("{PCM}/{package}/5.2")
    };
    let root = Element::new(tag)
        .set("xmi:version", "2.0")
        .set("xmlns:xmi", "http://www.omg.org/XMI")
        .set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
    prefixes
        .iter()
        .fold(root, |root, prefix| root.set(format!("xmlns:{prefix}"), namespace(prefix)))
}

fn specification(feature: &'static str, stoex: impl std::fmt::Display) -> Element {
    Element::new(feature).set("specification", stoex)
}

/// A reference into Palladio's own resource types and schedulers.
fn standard(feature: &'static str, id: &str) -> Element {
    Element::new(feature).set("href", format!("{RESOURCE_TYPES}#{id}"))
}

fn resource_type(feature: &'static str, resource: Resource) -> Element {
    match resource {
        Resource::Cpu => standard(feature, "_oro4gG3fEdy4YaaT-RYrLQ"),
        Resource::Delay => standard(feature, "_nvHX4KkREdyEA_b89s7q9w"),
    }
}

fn port_id(what: &str, port: &Port) -> Id {
    Id::new(what).join(&port.host.id()).join(&port.interface)
}

fn provided_role(port: &Port) -> Id {
    port_id("provides", port)
}

fn required_role(caller: &Host, port: &Port) -> Id {
    Id::new("requires").join(&caller.id()).join(&port_id("of", port))
}

/// The system's role that leads to `port`.
fn entry_role(port: &Port) -> Id {
    port_id("entry", port)
}
