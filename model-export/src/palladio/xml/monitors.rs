//! Writes what a simulation measures: the measuring points, and a monitor on each.
//!
//! Without monitors Slingshot measures nothing. SimuLizar then measures every call, and fails when
//! a recursive call starts while its call site is still being measured.

use super::deployment::{assembly_id, resource_id};
use super::element::Element;
use super::usage::{SCENARIO, SCENARIO_NAME};
use super::{link, passive_resource_id, role_id, root, workspace_uri};
use crate::palladio::ir::{Id, PcmModel, Resource};

const PALLADIO: &str = "http://palladiosimulator.org";
const METRICS: &str = "pathmap://METRIC_SPEC_MODELS/commonMetrics.metricspec";
const RESPONSE_TIME: &str = "_6rYmYs7nEeOX_4BzImuHbA";
const WAITING_TIME: &str = "_QWjAYs7qEeOX_4BzImuHbA";
const STATE_OF_ACTIVE_RESOURCE: &str = "_paDhIs7qEeOX_4BzImuHbA";

pub(super) struct Monitor {
    name: String,
    /// The class of its measuring point.
    class: &'static str,
    metric: &'static str,
    /// The element that is measured, as the extension of its file and its id.
    subject: (&'static str, Id),
    references: Vec<Element>,
}

/// Lists the monitors: the response time of the scenario and of each entry operation, the wait for
/// each worker and connection, and the state of each processor whose cores are known.
pub(super) fn monitors(pcm: &PcmModel) -> Vec<Monitor> {
    let mut monitors = vec![Monitor {
        name: format!("response time of {SCENARIO_NAME}"),
        class: "UsageScenarioMeasuringPoint",
        metric: RESPONSE_TIME,
        subject: ("usagemodel", Id::new(SCENARIO)),
        references: vec![link("usageScenario", "usagemodel", SCENARIO)],
    }];
    // A recursive call goes to a copy of the component, so these are never re-entered.
    for entry in &pcm.scenario.entries {
        let role = link("role", "repository", role_id("provides", &entry.role()));
        monitors.push(Monitor {
            name: format!("response time of {}", pcm.operation_name(entry)),
            class: "AssemblyOperationMeasuringPoint",
            metric: RESPONSE_TIME,
            subject: ("repository", entry.signature_id()),
            references: vec![
                role.set("xsi:type", "repository:OperationProvidedRole"),
                link("operationSignature", "repository", entry.signature_id()),
                link("assembly", "system", assembly_id(&entry.component)),
            ],
        });
    }
    for (component, name) in &pcm.components {
        for resource in pcm.passive_resources_of(component) {
            let id = passive_resource_id(component, resource);
            monitors.push(Monitor {
                name: format!("wait for {} in {name}", resource.name()),
                class: "AssemblyPassiveResourceMeasuringPoint",
                metric: WAITING_TIME,
                references: vec![
                    link("assembly", "system", assembly_id(component)),
                    link("passiveResource", "repository", &id),
                ],
                subject: ("repository", id),
            });
        }
    }
    for (owner, _) in pcm.hosts.iter().filter(|(_, host)| host.is_limited) {
        let id = resource_id(owner, Resource::Cpu);
        monitors.push(Monitor {
            name: format!("use of the cores of {}", pcm.components[owner]),
            class: "ActiveResourceMeasuringPoint",
            metric: STATE_OF_ACTIVE_RESOURCE,
            references: vec![link("activeResource", "resourceenvironment", &id)],
            subject: ("resourceenvironment", id),
        });
    }
    monitors
}

pub(super) fn monitor_repository(monitors: &[Monitor]) -> Element {
    let elements = monitors.iter().enumerate().map(|(position, monitor)| {
        let id = Id::new("monitor").child(&position.to_string());
        let metric =
            Element::typed("metricDescription", "metricspec:NumericalBaseMetricDescription")
                .set("href", format!("{METRICS}#{}", monitor.metric));
        let processing = Element::typed("processingType", "monitorrepository:FeedThrough")
            .set("id", id.child("processing"));
        let specification = Element::new("measurementSpecifications")
            .set("id", id.child("measurement"))
            .children([metric, processing]);
        let point =
            link("measuringPoint", "measuringpoint", format!("//@measuringPoints.{position}"))
                .set("xsi:type", format!("pcmmeasuringpoint:{}", monitor.class));
        Element::new("monitors").named(id, &monitor.name).children([specification, point])
    });
    root("monitorrepository:MonitorRepository", &[])
        .set("xmlns:metricspec", format!("{PALLADIO}/MetricSpec/1.0"))
        .set("xmlns:monitorrepository", format!("{PALLADIO}/MonitorRepository/1.0"))
        .set("xmlns:pcmmeasuringpoint", format!("{PALLADIO}/PCM/MeasuringPoint/1.0"))
        .set("id", "monitors")
        .children(elements)
}

pub(super) fn measuring_points(monitors: Vec<Monitor>, project: &str) -> Element {
    let points =
        monitors.into_iter().map(|Monitor { name, class, subject, references, .. }| {
            let (extension, id) = subject;
            Element::typed("measuringPoints", &format!("pcmmeasuringpoint:{class}"))
                .set("stringRepresentation", name)
                .set(
                    "resourceURIRepresentation",
                    format!("{}#{id}", workspace_uri(project, extension)),
                )
                .children(references)
        });
    root("measuringpoint:MeasuringPointRepository", &["Repository"])
        .set("xmlns:measuringpoint", format!("{PALLADIO}/EDP2/MeasuringPoint/1.0"))
        .set("xmlns:pcmmeasuringpoint", format!("{PALLADIO}/PCM/MeasuringPoint/1.0"))
        .set("id", "measuring-points")
        .children(points)
}
