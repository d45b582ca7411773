//! Writes the files that Eclipse itself reads: the project's description, and its launch.

use super::element::Element;
use super::workspace_uri;

const SIMULIZAR: &str = "de.upb.pcm.interpreter.SimuLizarLaunching";

/// A run ends after 10,000 requests. The other values are the defaults of SimuLizar's dialog.
const TEXTS: &[(&str, &str)] = &[
    ("maximumMeasurementCount", "10000"),
    ("simTime", "-1"),
    // The id of a store for results belongs to a workspace, so the user has to choose one.
    ("EDP2RepositoryID", ""),
    ("persistenceFramework", "Experiment Data Persistency & Presentation (EDP2)"),
    ("simulatorId", "de.uka.ipd.sdq.codegen.simucontroller.simucom"),
    ("variationId", "Default Variation"),
    ("outpath", "org.palladiosimulator.temporary"),
    ("featureConfig", "pathmap://PCM_MODELS/ConnectorConfig.featureconfig"),
    ("accuracyQualityAnnotationFile", ""),
    ("reconfigurationRulesFolder", ""),
    ("serviceLevelObjectiveRepositoryFile", ""),
    ("usageEvolutionFile", ""),
    ("confidenceBatchSize", "200"),
    ("confidenceHalfWidth", "10"),
    ("confidenceLevel", "95"),
    ("confidenceMinNumberOfBatches", "60"),
    ("confidenceModelElementName", ""),
    ("confidenceModelElementURI", ""),
    ("variable", ""),
    ("minimum", ""),
    ("maximum", ""),
    ("stepwidth", ""),
    (
        "actionModelFile",
        "platform:/plugin/org.palladiosimulator.simulizar.action.repository/model/repository.actions",
    ),
];
const FLAGS: &[(&str, bool)] = &[
    ("clear", true),
    ("confidenceUseAutomaticBatches", true),
    ("simulateAccuracy", false),
    ("simulateFailures", false),
    ("simulateLinkingResources", false),
    ("simulateThroughputOfLinkingResources", true),
    ("useConfidenceStopCondition", false),
    ("useFixedSeed", false),
    ("verboseLogging", false),
];
const NUMBERS: &[(&str, i32)] =
    &[("datasourceID", -1), ("de.uka.ipd.sdq.workflowengine.debuglevel", 2)];
/// The random generator's seed has this many parts.
const SEEDS: usize = 6;

/// Turns a folder's name into one that is safe for a project, in a URI and on any file system.
pub(super) fn project_name(folder: &str) -> String {
    let name = folder.replace(|c: char| !c.is_alphanumeric() && !"-_. ".contains(c), "_");
    match name.trim_matches(['.', ' ']) {
        "" => super::STEM.to_owned(),
        name => name.to_owned(),
    }
}

pub(super) fn description(project: &str, warnings: &[String]) -> Element {
    Element::new("projectDescription")
        .child(Element::new("name").text(project))
        .child(Element::new("comment").text(&warnings.join(". ")))
        .children(["projects", "buildSpec", "natures"].map(Element::new))
}

pub(super) fn launch(project: &str) -> Element {
    let text = |key: &str, value: &str| attribute("stringAttribute", key, value);
    let models = [
        ("allocationFile", "allocation"),
        ("usageFile", "usagemodel"),
        ("monitorRepositoryFile", "monitorrepository"),
    ];
    Element::new("launchConfiguration")
        .set("type", SIMULIZAR)
        .children(models.map(|(key, extension)| text(key, &workspace_uri(project, extension))))
        .child(text("experimentRun", project))
        .children(TEXTS.iter().map(|(key, value)| text(key, value)))
        .children((0..SEEDS).map(|nth| text(&format!("fixedSeed{nth}"), &nth.to_string())))
        .children(FLAGS.iter().map(|(key, value)| attribute("booleanAttribute", key, value)))
        .children(NUMBERS.iter().map(|(key, value)| attribute("intAttribute", key, value)))
}

fn attribute(tag: &'static str, key: &str, value: impl std::fmt::Display) -> Element {
    Element::new(tag).set("key", key).set("value", value)
}
