//! Builds the schema of a program.

use seffer_proto::{Label, OperationId, Schema};
use serde_json::{Map, Value, json};

use crate::programs::domain::{Domain, ENUM_VALUES, Field};

/// Collects a schema in its stored JSON form, which is shorter to write than its types.
#[derive(Default)]
pub(in crate::programs) struct SchemaBuilder {
    methods: Map<String, Value>,
    messages: Map<String, Value>,
}

impl SchemaBuilder {
    pub(in crate::programs) fn add(
        &mut self,
        operation: &OperationId,
        request: &[Field],
        reply: &[Field],
    ) {
        let stem = format!("made.{}", operation.short_method());
        let [request, reply] = [("Request", request), ("Reply", reply)]
            .map(|(side, fields)| self.message(&format!("{stem}{side}"), fields));
        let method = json!({"request": request, "reply": reply});
        self.methods.insert(operation.method.to_string(), method);
    }

    pub(in crate::programs) fn build(self) -> Schema {
        let enums = json!({"made.Kind": {"values": Vec::from_iter(ENUM_VALUES.iter().zip(0..))}});
        let stored = json!({"methods": self.methods, "messages": self.messages, "enums": enums});
        serde_json::from_value(stored).expect("the types are written as a schema stores them")
    }

    /// Declares a message, and returns its name, which for a stream differs from `name`.
    fn message(&mut self, name: &str, fields: &[Field]) -> String {
        let mut name = name.to_owned();
        let mut declared = Vec::new();
        for field in fields {
            match &field.domain {
                Domain::Oneof(cases) => declared.extend(cases.iter().map(|case| {
                    let shape = self.shape(&name, &case.domain);
                    json!({"name": case.name, "shape": shape, "label": "optional", "oneof": field.name})
                })),
                Domain::List { label: Label::Stream, element, .. } => {
                    let shape = self.shape(&name, element);
                    declared.push(json!({"name": field.name, "shape": shape, "label": "stream"}));
                    name = format!("stream {name}");
                }
                domain => {
                    let shape = self.shape(&format!("{name}_{}", field.name), domain);
                    declared.push(json!({"name": field.name, "shape": shape, "label": label(domain)}));
                }
            }
        }
        for (field, number) in declared.iter_mut().zip(1..) {
            field["number"] = json!(number);
        }
        self.messages.insert(name.clone(), json!({"fields": declared}));
        name
    }

    fn shape(&mut self, name: &str, domain: &Domain) -> Value {
        match domain {
            Domain::Number(_) | Domain::Id | Domain::Key => json!({"int": "int64"}),
            Domain::Bytes(_) => json!("bytes"),
            Domain::Flag => json!("bool"),
            Domain::Enum(_) => json!({"enum": "made.Kind"}),
            Domain::Message(fields) | Domain::Oneof(fields) => {
                json!({"message": self.message(name, fields)})
            }
            Domain::List { element, .. } | Domain::Parallel(element) => self.shape(name, element),
        }
    }
}

fn label(domain: &Domain) -> Label {
    match domain {
        Domain::List { label: Label::Map, .. } => Label::Map,
        Domain::List { element, .. } | Domain::Parallel(element) => match **element {
            Domain::Bytes(_) | Domain::Message(_) => Label::Repeated,
            _ => Label::Packed,
        },
        Domain::Message(_) => Label::Optional,
        _ => Label::Single,
    }
}
