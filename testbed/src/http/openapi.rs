//! Turns the operations of an OpenAPI 3 or Swagger 2 file into a schema.
//!
//! ```text
//! GET /pets/{id}, with the parameter `tags`, an array of strings
//!     request {path: {id}, query: {tags: […]}}     reply {body: the first response that is a success}
//! ```
//!
//! Of a `oneOf` or an `anyOf`, only the first choice that is not null is used.

use std::collections::BTreeSet;

use seffer_agent::OpenApi;
use seffer_proto::document::{ENTRY_KEY, ENTRY_VALUE, INNER_LIST, INNER_MAP};
use seffer_proto::route::{BODY_FIELD, PATH_FIELD, QUERY_FIELD, RequestLine};
use seffer_proto::{
    EnumShape, Field, IntEncoding, Label, MessageShape, MethodShape, Name, OperationId, Schema,
    Shape,
};
use serde_json::{Map, Value as Json, json};

use super::request::FORM;
use crate::inputs::{DeclaredBounds, FieldBounds};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];
/// A reference may lead through this many others, and `allOf` may nest this deep.
const MAX_INDIRECTIONS: usize = 16;

struct Converter<'a> {
    document: &'a Json,
    component: &'a Name,
    schema: &'a mut Schema,
    bounds: &'a mut DeclaredBounds,
}

/// Adds the operations of `component` to `schema` and the bounds of their fields to `bounds`, and
/// returns the operations whose bodies are forms.
pub(crate) fn convert(
    api: &OpenApi,
    component: &Name,
    schema: &mut Schema,
    bounds: &mut DeclaredBounds,
) -> BTreeSet<Name> {
    let mut converter = Converter { document: &api.document, component, schema, bounds };
    let prefix = api.prefixes()[0];
    let mut forms = BTreeSet::new();
    for (path, item) in api.paths() {
        let item = converter.resolve(item);
        for verb in METHODS.into_iter().filter(|verb| item[verb].is_object()) {
            let name = format!("{} {prefix}{path}", verb.to_ascii_uppercase());
            let method = OperationId::named(component.clone(), &name).method;
            let (request, is_form) = converter.request(
                RequestLine::new(verb, &format!("{prefix}{path}")),
                item,
                &item[verb],
            );
            let reply = converter.reply(&item[verb]);
            let [request, reply] = [("request", request), ("reply", reply)].map(|(side, parts)| {
                let type_name = Name::from(format!("{method} {side}"));
                converter.message(&type_name, &parts);
                type_name
            });
            if is_form {
                forms.insert(method.clone());
            }
            converter.schema.methods.insert(method, MethodShape { request, reply });
        }
    }
    forms
}

impl<'a> Converter<'a> {
    /// The JSON schema of a whole request, and whether its body is a form.
    fn request(&self, route: RequestLine, item: &'a Json, operation: &'a Json) -> (Json, bool) {
        let mut parts =
            json!({"properties": {}, "required": [PATH_FIELD, QUERY_FIELD, BODY_FIELD]});
        let add = |part: &mut Json, name: &str, schema: Json, is_required: bool| {
            part["properties"][name] = schema;
            if is_required {
                let mut required = part["required"].as_array().cloned().unwrap_or_default();
                required.push(name.into());
                part["required"] = required.into();
            }
        };
        for (_, name) in route.variables() {
            add(&mut parts["properties"][PATH_FIELD], &name, json!({"type": "string"}), true);
        }
        let mut is_form = false;
        let lists = [item, operation].map(|owner| owner["parameters"].as_array());
        for parameter in lists.into_iter().flatten().flatten().map(|it| self.resolve(it)) {
            // Swagger has the type on the parameter itself.
            let schema = parameter.get("schema").unwrap_or(parameter).clone();
            let part = match parameter["in"].as_str() {
                Some(part @ (PATH_FIELD | QUERY_FIELD)) => part,
                Some("formData") => {
                    is_form = true;
                    BODY_FIELD
                }
                Some(BODY_FIELD) => {
                    parts["properties"][BODY_FIELD] = schema;
                    continue;
                }
                _ => continue,
            };
            if let Some(name) = parameter["name"].as_str()
                && (parts["properties"][part].is_object() || parts["properties"][part].is_null())
            {
                add(&mut parts["properties"][part], name, schema, parameter["required"] == true);
            }
        }
        if let Some((media_type, schema)) = content(self.resolve(&operation["requestBody"])) {
            is_form = media_type == FORM;
            parts["properties"][BODY_FIELD] = schema;
        }
        (parts, is_form)
    }

    fn reply(&self, operation: &'a Json) -> Json {
        let mut responses = operation["responses"].as_object().into_iter().flatten();
        let success =
            responses.find(|(code, _)| code.starts_with('2')).map(|(_, it)| self.resolve(it));
        let body = success
            .and_then(|it| content(it).map(|(_, schema)| schema).or(it.get("schema").cloned()));
        json!({"properties": Map::from_iter(body.map(|body| (BODY_FIELD.into(), body))), "required": [BODY_FIELD]})
    }

    /// Follows the references within the file. One that leads elsewhere gives null.
    fn resolve<'j>(&self, mut json: &'j Json) -> &'j Json
    where
        'a: 'j,
    {
        for _reference in 0..MAX_INDIRECTIONS {
            let Some(reference) = json["$ref"].as_str() else { return json };
            json = reference
                .strip_prefix('#')
                .and_then(|it| self.document.pointer(it))
                .unwrap_or(&Json::Null);
        }
        &Json::Null
    }

    /// A JSON schema with the parts of its `allOf` and its first choice merged into it.
    fn flatten(&self, json: &Json, depth: usize) -> Json {
        let json = self.resolve(json);
        let mut flat = json.as_object().cloned().unwrap_or_default();
        let choices =
            ["oneOf", "anyOf"].into_iter().filter_map(|key| json[key].as_array()).flatten();
        let first_choice = choices.clone().find(|choice| choice["type"] != "null");
        let parts = json["allOf"].as_array().into_iter().flatten().chain(first_choice);
        for part in parts.take(if depth < MAX_INDIRECTIONS { usize::MAX } else { 0 }) {
            let Json::Object(part) = self.flatten(part, depth + 1) else { continue };
            for (key, value) in part {
                match (flat.get_mut(&key), value) {
                    (Some(Json::Object(own)), Json::Object(more)) => own.extend(more),
                    (Some(Json::Array(own)), Json::Array(more)) => own.extend(more),
                    (Some(_), _) => {}
                    (None, value) => drop(flat.insert(key, value)),
                }
            }
        }
        flat.into()
    }

    fn message(&mut self, type_name: &Name, flat: &Json) {
        // A type that holds itself finds this entry, and so is declared only once.
        self.insert(type_name, Vec::new());
        let required =
            |name: &str| flat["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let mut fields = Vec::new();
        for (name, property) in flat["properties"].as_object().into_iter().flatten() {
            let mut field = self.field(type_name, name, property, fields.len() as u32 + 1);
            if field.label == Label::Single && !required(name) {
                field.label = Label::Optional;
            }
            fields.push(field);
        }
        self.insert(type_name, fields);
    }

    fn field(&mut self, owner: &str, name: &str, json: &Json, number: u32) -> Field {
        let type_name = self.type_name(json, owner, name);
        let flat = self.flatten(json, 0);
        let single = if kind(&flat) == "array" { &self.flatten(&flat["items"], 0) } else { &flat };
        let elements = bounds(&flat, ["minItems", "maxItems"]);
        let value = match kind(single) {
            "integer" | "number" => numeric_bounds(single),
            _ => bounds(single, ["minLength", "maxLength"]),
        };
        self.bounds.insert((owner.into(), name.into()), FieldBounds { elements, value });
        let (shape, label) = if kind(&flat) == "array" {
            (self.element(&type_name, &flat["items"]), Label::Repeated)
        } else if is_map(&flat) {
            let entry = Name::from(format!("{type_name} entry"));
            self.declare_once(&entry, |converter| {
                let key = Field::new(ENTRY_KEY, 1, Shape::Text, Label::Single);
                vec![key, converter.field(&entry, ENTRY_VALUE, &flat["additionalProperties"], 2)]
            });
            (Shape::Message(entry), Label::Map)
        } else {
            (self.single(type_name, &flat), Label::Single)
        };
        Field::new(name, number, shape, label)
    }

    fn element(&mut self, list: &str, json: &Json) -> Shape {
        let type_name = self.type_name(json, list, "element");
        let flat = self.flatten(json, 0);
        let inner = match kind(&flat) {
            "array" => INNER_LIST,
            _ if is_map(&flat) => INNER_MAP,
            _ => return self.single(type_name, &flat),
        };
        self.declare_once(&type_name, |converter| {
            vec![converter.field(&type_name, inner, json, 1)]
        });
        Shape::Message(type_name)
    }

    fn single(&mut self, type_name: Name, flat: &Json) -> Shape {
        let cases = flat["enum"].as_array().into_iter().flatten().chain(flat.get("const"));
        let values = Vec::from_iter(cases.filter_map(Json::as_str).map(Name::from).zip(0..));
        match kind(flat) {
            _ if !values.is_empty() => {
                self.schema.enums.insert(type_name.clone(), EnumShape { values, closed: false });
                Shape::Enum(type_name)
            }
            "boolean" => Shape::Bool,
            "integer" if flat["format"] == "int64" => Shape::Int(IntEncoding::Int64),
            "integer" => Shape::Int(IntEncoding::Int32),
            "number" => Shape::Double,
            "object" => {
                if !self.schema.messages.contains_key(&type_name) {
                    self.message(&type_name, flat);
                }
                Shape::Message(type_name)
            }
            _ if flat["format"] == "binary" => Shape::Bytes,
            _ => Shape::Text,
        }
    }

    /// A type that has a reference is named by that, and any other by its place.
    fn type_name(&self, json: &Json, owner: &str, name: &str) -> Name {
        let parts = ["allOf", "oneOf", "anyOf"]
            .into_iter()
            .filter_map(|key| json[key].as_array())
            .flatten();
        let references =
            Vec::from_iter([json].into_iter().chain(parts).filter_map(|it| it["$ref"].as_str()));
        if references.is_empty() {
            return format!("{owner}.{name}").into();
        }
        let extends = json["allOf"].as_array().is_some_and(|parts| parts.len() > references.len());
        format!("{}{}{}", self.component, references.concat(), if extends { name } else { "" })
            .into()
    }

    fn declare_once(&mut self, type_name: &Name, fields: impl FnOnce(&mut Self) -> Vec<Field>) {
        if !self.schema.messages.contains_key(type_name) {
            self.insert(type_name, Vec::new());
            let fields = fields(self);
            self.insert(type_name, fields);
        }
    }

    fn insert(&mut self, type_name: &Name, fields: Vec<Field>) {
        self.schema.messages.insert(type_name.clone(), MessageShape { fields, attributes: true });
    }
}

/// The media type that a body is best sent in, and its JSON schema.
fn content(body: &Json) -> Option<(&str, Json)> {
    let offered = body["content"].as_object()?;
    let find = |wanted: &str| offered.iter().find(|(media_type, _)| media_type.contains(wanted));
    Some(match find("json").or_else(|| find(FORM)) {
        Some((media_type, content)) => (media_type, content["schema"].clone()),
        None => (offered.keys().next()?, json!({"type": "string", "format": "binary"})),
    })
}

/// The `type` of a JSON schema. It may be left out, or be a list with `null`.
fn kind(flat: &Json) -> &str {
    let listed = flat["type"].as_array().into_iter().flatten().chain([&flat["type"]]);
    match listed.filter_map(Json::as_str).find(|kind| *kind != "null") {
        Some(kind) => kind,
        None if flat["properties"].is_object() => "object",
        None => "",
    }
}

/// The values of these two keys. One that is missing sets no bound.
fn bounds(flat: &Json, [least, most]: [&str; 2]) -> [f64; 2] {
    [
        flat[least].as_f64().unwrap_or(f64::NEG_INFINITY),
        flat[most].as_f64().unwrap_or(f64::INFINITY),
    ]
}

/// An exclusive bound is a number of its own from OpenAPI 3.1 on, and a flag before.
fn numeric_bounds(flat: &Json) -> [f64; 2] {
    let [least, most] = bounds(flat, ["minimum", "maximum"]);
    let [mut above, mut below] = bounds(flat, ["exclusiveMinimum", "exclusiveMaximum"]);
    if flat["exclusiveMinimum"] == true {
        above = least;
    }
    if flat["exclusiveMaximum"] == true {
        below = most;
    }
    if kind(flat) == "integer" {
        [least.ceil().max(above.floor() + 1.0), most.floor().min(below.ceil() - 1.0)]
    } else {
        let inside = |bound: f64, next: f64| if bound.is_finite() { next } else { bound };
        [least.max(inside(above, above.next_up())), most.min(inside(below, below.next_down()))]
    }
}

fn is_map(flat: &Json) -> bool {
    !flat["properties"].is_object() && flat["additionalProperties"].is_object()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fields of a type, to the depth of three.
    fn outline(schema: &Schema, type_name: &str, depth: usize) -> String {
        let field = |field: &Field| {
            let shape = match &field.shape {
                Shape::Message(_) if depth == 3 => "…".to_owned(),
                Shape::Message(name) => outline(schema, name, depth + 1),
                Shape::Enum(name) => format!("{} cases", schema.enums[name].values.len()),
                Shape::Int(_) => "Int".to_owned(),
                other => format!("{other:?}"),
            };
            let mark = if field.label == Label::Optional {
                "?"
            } else if field.label.is_list() {
                "[]"
            } else {
                ""
            };
            format!("{}{mark}: {shape}", field.name)
        };
        format!(
            "{{{}}}",
            Vec::from_iter(schema.messages[type_name].fields.iter().map(field)).join(", ")
        )
    }

    #[test]
    fn openapi_3_has_references_choices_and_types_that_hold_themselves() {
        let pet = json!({"$ref": "#/components/schemas/Pet"});
        let document = json!({
            "servers": [{"url": "/v1"}],
            "components": {"schemas": {"Pet": {"allOf": [
                {"required": ["kind"], "properties": {"kind": {"enum": ["cat", "dog"]}}},
                {"properties": {"mate": {"anyOf": [{"type": "null"}, pet]}}},
            ]}}},
            "paths": {"/pets/{id}": {
                "parameters": [{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}],
                "put": {
                    "parameters": [{"name": "tags", "in": "query", "schema": {"type": "array"}}],
                    "requestBody": {"content": {"application/json": {"schema": pet}}},
                    "responses": {"404": {}, "200": {"content": {"image/png": {}}}},
                },
            }},
        });
        let mut schema = Schema::default();
        assert!(
            convert(&OpenApi { document }, &"Zoo".into(), &mut schema, &mut DeclaredBounds::new())
                .is_empty()
        );
        let types = &schema.methods["Zoo/PUT /v1/pets/{id}"];
        assert_eq!(
            outline(&schema, &types.request, 1),
            "{path: {id: Int}, query: {tags[]: Text}, body: {kind: 2 cases, mate?: {kind: 2 cases, mate?: …}}}"
        );
        assert_eq!(outline(&schema, &types.reply, 1), "{body: Bytes}");
    }

    #[test]
    fn swagger_2_has_its_types_on_parameters_and_responses() {
        let counts = json!({"additionalProperties": {"type": "number"}});
        let document = json!({"paths": {"/votes": {"post": {
            "parameters": [{"name": "up", "in": "formData", "type": "boolean"}],
            "responses": {"201": {"schema": counts}},
        }}}});
        let mut schema = Schema::default();
        let forms =
            convert(&OpenApi { document }, &"Poll".into(), &mut schema, &mut DeclaredBounds::new());
        let types = &schema.methods[forms.first().unwrap()];
        assert_eq!(outline(&schema, &types.request, 1), "{body: {up?: Bool}}");
        assert_eq!(outline(&schema, &types.reply, 1), "{body[]: {key: Text, value: Double}}");
    }
}
