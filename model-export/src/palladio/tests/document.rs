//! Reads the files of a project back, as trees of elements.

use std::collections::BTreeMap;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Project;

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) tag: String,
    attributes: BTreeMap<String, String>,
    pub(super) children: Vec<Node>,
}

impl Node {
    /// Returns a node whose children are the roots of all files.
    pub(super) fn of(project: &Project) -> Self {
        let mut open = vec![Self::default()];
        for file in &project.files {
            let mut reader = Reader::from_str(&file.text);
            loop {
                let closed = match reader.read_event().unwrap() {
                    Event::Start(start) => {
                        open.push(Self::childless(&start));
                        continue;
                    }
                    Event::Empty(start) => Self::childless(&start),
                    Event::End(_) => open.pop().unwrap(),
                    Event::Eof => break,
                    _ => continue,
                };
                open.last_mut().unwrap().children.push(closed);
            }
        }
        open.remove(0)
    }

    fn childless(start: &BytesStart) -> Self {
        let attributes = start.attributes().map(Result::unwrap).map(|attribute| {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).unwrap();
            (attribute.key.0.to_owned(), value.into_owned())
        });
        let tag = start.name().0.to_owned();
        Self { tag, attributes: attributes.collect(), children: Vec::new() }
    }

    pub(super) fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute).map(String::as_str)
    }

    pub(super) fn name(&self) -> &str {
        self.get("entityName").unwrap()
    }

    /// Returns the class without its package, or `""` if it follows from the tag.
    pub(super) fn class(&self) -> &str {
        self.get("xsi:type").and_then(|class| class.rsplit(':').next()).unwrap_or_default()
    }

    /// Lists this element and all inside it, in the order of the text.
    pub(super) fn descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::descendants)).collect()
    }

    /// Lists the descendants that have this tag, or that are of this class and no mere link.
    pub(super) fn all(&self, kind: &str) -> Vec<&Self> {
        let is_instance = |node: &Self| node.class() == kind && node.get("href").is_none();
        self.descendants().into_iter().filter(|it| it.tag == kind || is_instance(it)).collect()
    }

    /// Returns the first such descendant with this name.
    pub(super) fn named(&self, kind: &str, name: &str) -> &Self {
        let found = self.all(kind).into_iter().find(|it| it.name() == name);
        found.unwrap_or_else(|| panic!("no {kind} is named {name}"))
    }

    pub(super) fn names(&self, kind: &str) -> Vec<&str> {
        self.all(kind).into_iter().map(Self::name).collect()
    }

    /// Collects the values of an attribute from all descendants.
    pub(super) fn values(&self, attribute: &str) -> Vec<&str> {
        self.descendants().into_iter().filter_map(|it| it.get(attribute)).collect()
    }

    /// Collects the StoEx inside the descendants of this kind.
    pub(super) fn expressions(&self, kind: &str) -> Vec<&str> {
        self.all(kind).into_iter().flat_map(|it| it.values("specification")).collect()
    }

    /// Lists the names of a component's actions, without its starts and stops.
    pub(super) fn actions_of(&self, component: &str) -> Vec<&str> {
        let mut names = self.named("BasicComponent", component).names("steps_Behaviour");
        names.retain(|name| !["start", "stop"].contains(name));
        names
    }
}
