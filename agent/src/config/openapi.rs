//! Reads the OpenAPI or Swagger file of a service, in JSON or YAML.

use std::path::Path;

use seffer_proto::route::RequestLine;
use seffer_trace::naming::Template;
use serde_json::Value as Json;
use yaml_rust2::{Yaml, YamlLoader};

/// The description of an HTTP service.
#[derive(Debug)]
pub struct OpenApi {
    /// The whole file, which has an object `paths`.
    pub document: Json,
}

impl OpenApi {
    pub(super) fn read(file: &Path) -> Result<Self, String> {
        let name = file.display();
        let text = seffer_files::text::read(file).map_err(|cause| {
            format!("cannot read {name}: {cause}; paths are relative to the config")
        })?;
        Self::parse(&text).map_err(|cause| format!("{name} {cause}"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        // YAML does not take in all of JSON, such as tabs as indentation.
        let document = serde_json::from_str(text).or_else(|_| {
            let documents = YamlLoader::load_from_str(text);
            let documents =
                documents.map_err(|cause| format!("is neither JSON nor YAML: {cause}"))?;
            Ok::<_, String>(documents.first().map_or(Json::Null, to_json))
        })?;
        if !document["paths"].is_object() {
            return Err("has no `paths`, so it is no OpenAPI file".into());
        }
        Ok(Self { document })
    }

    /// What each of its servers puts before a path. The last is empty, as a gateway may have taken
    /// that part off before a request reaches the tap.
    pub fn prefixes(&self) -> Vec<&str> {
        let servers = self.document["servers"].as_array().into_iter().flatten();
        let urls = servers.map(|server| &server["url"]).chain([&self.document["basePath"]]);
        let mut prefixes = Vec::new();
        for url in urls.filter_map(Json::as_str) {
            let prefix = RequestLine::new("", url).path.trim_end_matches('/');
            if !prefix.is_empty() && !prefixes.contains(&prefix) {
                prefixes.push(prefix);
            }
        }
        prefixes.push("");
        prefixes
    }

    /// Each path, with the object that describes its operations.
    pub fn paths(&self) -> impl Iterator<Item = (&str, &Json)> {
        let entries = self.document["paths"].as_object().into_iter().flatten();
        let paths = entries.filter(|(path, _)| path.starts_with('/'));
        paths.map(|(path, item)| (RequestLine::new("", path).path, item))
    }

    /// The names of all its parameters and properties.
    pub(crate) fn field_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        let mut pending = vec![&self.document];
        while let Some(json) = pending.pop() {
            names.extend(
                json["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()),
            );
            if json["in"].is_string() {
                names.extend(json["name"].as_str().map(str::to_owned));
            }
            pending.extend(json.as_array().into_iter().flatten());
            pending.extend(json.as_object().into_iter().flat_map(|it| it.values()));
        }
        names
    }

    pub(super) fn routes(&self) -> Result<Vec<Template>, String> {
        let prefixes = self.prefixes();
        let mut routes = Vec::new();
        for (path, _) in self.paths() {
            for prefix in &prefixes {
                let route = format!("{prefix}{path}").parse();
                routes.push(
                    route.map_err(|_| format!("the OpenAPI file has the invalid path `{path}`"))?,
                );
            }
        }
        Ok(routes)
    }
}

fn to_json(yaml: &Yaml) -> Json {
    match yaml {
        Yaml::Boolean(flag) => (*flag).into(),
        Yaml::Integer(integer) => (*integer).into(),
        Yaml::Real(_) => yaml.as_f64().into(),
        Yaml::String(text) => text.as_str().into(),
        Yaml::Array(items) => items.iter().map(to_json).collect(),
        Yaml::Hash(entries) => {
            // The code of a response is often written without quotes.
            let name =
                |key: &Yaml| key.as_str().map_or_else(|| to_json(key).to_string(), str::to_owned);
            entries.iter().map(|(key, value)| (name(key), to_json(value))).collect()
        }
        Yaml::Alias(_) | Yaml::Null | Yaml::BadValue => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(text: &str) -> Result<Vec<Template>, String> {
        OpenApi::parse(text)?.routes()
    }

    fn templates(routes: &[&str]) -> Result<Vec<Template>, String> {
        Ok(routes.iter().map(|route| route.parse().unwrap()).collect())
    }

    #[test]
    fn paths_count_with_and_without_the_path_of_their_server() {
        let yaml = "servers:\n- url: https://shop.test/v2/\npaths:\n  /pets/{id}: {}\n  x-note: 1";
        assert_eq!(routes(yaml), templates(&["/v2/pets/{id}", "/pets/{id}"]));
        let json = "{\n\t\"basePath\": \"/\", \"paths\": {\"/pets\": {}}}";
        assert_eq!(routes(json), templates(&["/pets"]));
    }

    #[test]
    fn another_file_is_refused() {
        assert!(routes("name: shop").unwrap_err().contains("no OpenAPI file"));
        assert!(routes("{paths: [").unwrap_err().contains("neither JSON nor YAML"));
    }
}
