//! A tree of XML elements.

use std::fmt::Display;
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::palladio::names::entity_name;
use crate::text::legal_in_xml;

pub(super) struct Element {
    tag: &'static str,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
    text: Option<String>,
}

impl Element {
    pub(super) fn new(tag: &'static str) -> Self {
        Self { tag, attributes: Vec::new(), children: Vec::new(), text: None }
    }

    /// Makes an element whose class does not follow from its tag.
    pub(super) fn typed(tag: &'static str, class: &str) -> Self {
        Self::new(tag).set("xsi:type", class)
    }

    pub(super) fn set(mut self, name: &str, value: impl Display) -> Self {
        self.attributes.push((name.into(), legal_in_xml(&value.to_string())));
        self
    }

    pub(super) fn named(self, id: impl Display, name: &str) -> Self {
        self.set("id", id).called(name)
    }

    /// Sets the entity's name to the identifier that is made of `name`.
    pub(super) fn called(self, name: &str) -> Self {
        self.set("entityName", entity_name(name))
    }

    pub(super) fn child(self, child: Self) -> Self {
        self.children([child])
    }

    pub(super) fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub(super) fn text(self, text: &str) -> Self {
        Self { text: Some(legal_in_xml(text)), ..self }
    }

    pub(super) fn to_document(&self) -> String {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        let declaration = Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None));
        let written = writer.write_event(declaration).and_then(|()| self.write(&mut writer));
        written.expect("writing to memory does not fail");
        String::from_utf8(writer.into_inner()).expect("only text was written") + "\n"
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let attributes = self.attributes.iter().map(|(name, value)| (&**name, &**value));
        let element = writer.create_element(self.tag).with_attributes(attributes);
        match &self.text {
            Some(text) => element.write_text_content(BytesText::new(text)),
            None if self.children.is_empty() => element.write_empty(),
            None => element.write_inner_content(|writer| {
                self.children.iter().try_for_each(|child| child.write(writer))
            }),
        }
        .map(drop)
    }
}
