//! Recorded traffic, checked in both directions against a vendor's OpenAPI file (2.0, 3.0 or 3.1).
//!
//! ```ignore
//! Schema::load("vendor/api.yml").under("/api").except("POST /newer/route").check(&server.exchanges());
//! ```

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use axum::http::HeaderMap;
use jsonschema::Validator;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Exchange;

pub struct Schema {
    document: Value,
    prefix: String,
    exceptions: Vec<String>,
    /// By the text of their schema.
    validators: Mutex<HashMap<String, Validator>>,
}

/// A vendor's file, which is not in this repository. `make test-interop` leaves out each test that has
/// `the_vendors_schema` in its name if their folder is missing, so that none passes without having checked.
pub fn specification(file: &str) -> PathBuf {
    let folder = std::env::var("SANDBAR_SPECS").unwrap_or("../shared/specs".into());
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(file);
    assert!(
        path.exists(),
        "{} is missing; SANDBAR_SPECS names the folder of vendors' schemas",
        path.display()
    );
    path
}

impl Schema {
    /// `file` is a [`specification`] in JSON or YAML.
    pub fn load(file: &str) -> Self {
        let text = std::fs::read_to_string(specification(file)).unwrap();
        let from_yaml =
            || serde_json::to_value(serde_norway::from_str::<serde_norway::Value>(&text).unwrap());
        Self::new(serde_json::from_str(&text).or_else(|_| from_yaml()).unwrap())
    }

    fn new(mut document: Value) -> Self {
        modernise(&mut document);
        Self { document, prefix: String::new(), exceptions: Vec::new(), validators: Mutex::default() }
    }

    /// The file describes only what is below `prefix`, such as `/v1` or `/proxy/{id}`.
    pub fn under(self, prefix: &str) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Passes over every complaint that contains `words`, for where the file is known to be old or wrong.
    pub fn except(mut self, words: &str) -> Self {
        self.exceptions.push(words.into());
        self
    }

    /// Fails with every complaint, and also if the file describes none of the exchanges.
    #[track_caller]
    pub fn check(&self, exchanges: &[Exchange]) {
        let complaints: Vec<_> = self.complaints(exchanges).into_iter().collect();
        assert!(complaints.is_empty(), "the traffic breaks the schema:\n{}", complaints.join("\n"));
    }

    fn complaints(&self, exchanges: &[Exchange]) -> BTreeSet<String> {
        let (mut complaints, mut described) = (BTreeSet::new(), 0);
        for exchange in exchanges {
            let (prefix, path) = (segments(&self.prefix), segments(exchange.uri.path()));
            let Some((_, path)) =
                path.split_at_checked(prefix.len()).filter(|(start, _)| fits(&prefix, start))
            else {
                continue;
            };
            let method = exchange.method.as_str().to_lowercase();
            let routes = self.document["paths"].as_object().unwrap().iter();
            let route = routes
                .filter(|(template, item)| item.get(&method).is_some() && fits(&segments(template), path))
                .min_by_key(|(template, _)| template.matches('{').count());
            let Some((template, item)) = route else {
                complaints.insert(format!("{} /{}: no such route", exchange.method, path.join("/")));
                continue;
            };
            described += 1;
            let declared = [item, &item[&method]].map(|it| it["parameters"].as_array().into_iter().flatten());
            let parameters: Vec<_> = declared.into_iter().flatten().map(|it| self.resolve(it)).collect();
            let faults = [
                self.parameter_faults(&parameters, exchange),
                self.request_faults(&item[&method], &parameters, exchange),
                self.response_faults(&item[&method], exchange),
            ];
            complaints
                .extend(faults.concat().iter().map(|it| format!("{} {template}: {it}", exchange.method)));
        }
        complaints.retain(|complaint| !self.exceptions.iter().any(|words| complaint.contains(words)));
        complaints.extend((described == 0).then(|| "the file describes none of the exchanges".into()));
        complaints
    }

    fn parameter_faults(&self, parameters: &[&Value], exchange: &Exchange) -> Vec<String> {
        let query = exchange.uri.query().unwrap_or_default();
        let query: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let is_declared = |name: &str| parameters.iter().any(|it| it["in"] == "query" && it["name"] == name);
        let undeclared = query.iter().filter(|(name, _)| !is_declared(name));
        let mut faults: Vec<_> = undeclared.map(|(name, _)| format!("unknown parameter `{name}`")).collect();
        for parameter in parameters {
            let name = parameter["name"].as_str().unwrap();
            let given: Vec<&str> = match parameter["in"].as_str() {
                Some("query") => query.iter().filter(|it| it.0 == name).map(|it| &*it.1).collect(),
                Some("header") => exchange.headers.get_all(name).iter().flat_map(|it| it.to_str()).collect(),
                _ => continue,
            };
            let Some(first) = given.first() else {
                faults.extend((parameter["required"] == true).then(|| format!("missing parameter `{name}`")));
                continue;
            };
            // In 2.0 a parameter is its own schema.
            let inline = ["type", "enum", "items", "minimum", "maximum"].into_iter();
            let inline = inline.filter_map(|key| Some((key, parameter.get(key)?.clone()))).collect::<Value>();
            let schema = parameter.get("schema").unwrap_or(&inline);
            // A parameter is text, which may stand for any type.
            let typed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| json!(text));
            let items: Vec<_> = given.iter().flat_map(|text| text.split(',')).collect();
            let readings = [json!(first), json!(items), items.iter().copied().map(typed).collect()];
            if readings.iter().all(|reading| !self.faults(schema, reading, "").is_empty()) {
                faults.extend(self.faults(schema, &typed(first), &format!("parameter `{name}`")));
            }
        }
        faults
    }

    fn request_faults(&self, operation: &Value, parameters: &[&Value], exchange: &Exchange) -> Vec<String> {
        let as_parameter = parameters.iter().copied().find(|it| it["in"] == "body");
        let declared = as_parameter.unwrap_or_else(|| self.resolve(&operation["requestBody"]));
        if !is_json(&exchange.headers) || exchange.body.is_empty() {
            let is_missing = declared["required"] == true && !exchange.headers.contains_key("content-type");
            return is_missing.then(|| "missing request body".into()).into_iter().collect::<Vec<_>>();
        }
        let Some(schema) = body_schema(declared) else { return vec!["unexpected JSON request".into()] };
        let Ok(body) = serde_json::from_slice::<Value>(&exchange.body) else {
            return vec!["the request is not JSON".into()];
        };
        // A schema seldom forbids other fields, but a server that drops a misspelt one does harm.
        let known = self.field_names(schema);
        let fields = body.as_object().into_iter().flat_map(|fields| fields.keys());
        let unknown = fields.filter(|name| !known.is_empty() && !known.contains(name));
        let unknown = unknown.map(|name| format!("unknown request field `{name}`"));
        unknown.chain(self.faults(schema, &body, "request")).collect()
    }

    fn response_faults(&self, operation: &Value, exchange: &Exchange) -> Vec<String> {
        let status = exchange.status.as_u16();
        let names = [status.to_string(), format!("{}XX", status / 100), "default".into()];
        let Some(declared) = names.iter().find_map(|name| operation["responses"].get(name)) else {
            // Hardly any file lists every refusal.
            return exchange
                .status
                .is_success()
                .then(|| format!("unknown status {status}"))
                .into_iter()
                .collect::<Vec<_>>();
        };
        let (Some(schema), false) = (body_schema(self.resolve(declared)), exchange.response_body.is_empty())
        else {
            return Vec::new();
        };
        match serde_json::from_slice(&exchange.response_body) {
            _ if !is_json(&exchange.response_headers) => Vec::new(),
            Ok(body) => self.faults(schema, &body, &format!("response {status}")),
            Err(_) => vec![format!("response {status} is not JSON")],
        }
    }

    fn faults(&self, schema: &Value, value: &Value, what: &str) -> Vec<String> {
        let mut validators = self.validators.lock();
        let validator = validators.entry(schema.to_string()).or_insert_with(|| {
            let mut root = json!({ "components": self.document["components"], "allOf": [schema] });
            root["definitions"] = self.document.get("definitions").cloned().unwrap_or(json!({}));
            jsonschema::draft202012::options().should_validate_formats(true).build(&root).unwrap()
        });
        validator
            .iter_errors(value)
            .map(|error| format!("{what}{}: {error}", error.instance_path()))
            .collect()
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        match value["$ref"].as_str() {
            Some(reference) => self.resolve(self.document.pointer(&reference[1..]).unwrap()),
            None => value,
        }
    }

    fn field_names<'a>(&'a self, schema: &'a Value) -> Vec<&'a String> {
        let schema = self.resolve(schema);
        let parts =
            ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let own = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
        own.chain(parts.flat_map(|part| self.field_names(part))).collect()
    }
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}

fn fits(template: &[&str], path: &[&str]) -> bool {
    template.len() == path.len()
        && template.iter().zip(path).all(|(wanted, segment)| wanted.starts_with('{') || wanted == segment)
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
}

fn body_schema(declared: &Value) -> Option<&Value> {
    declared.get("schema").or_else(|| declared["content"]["application/json"].get("schema"))
}

/// Rewrites what 2.0 and 3.0 say in their own way as JSON Schema.
fn modernise(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                modernise(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                modernise(field);
            }
            for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
                if fields.get(flag).is_some_and(Value::is_boolean) && fields.remove(flag) == Some(json!(true))
                {
                    let limit = fields.remove(bound);
                    fields.extend(limit.map(|limit| (flag.into(), limit)));
                }
            }
            if fields.get("type").is_some_and(|kind| kind == "file") {
                fields.remove("type");
            }
            if fields.get("nullable").is_some_and(|nullable| nullable == true) {
                *value = json!({ "anyOf": [value.take(), { "type": "null" }] });
            }
        }
        _ => {}
    }
}

#[test]
fn each_kind_of_mismatch_is_noticed() {
    let pet =
        json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Pet" } } } });
    let limit = json!({ "in": "query", "name": "n", "required": true, "schema": { "type": "integer" } });
    let fields = json!({ "name": { "type": "string" }, "age": { "type": "integer", "nullable": true } });
    let schema = Schema::new(json!({
        "paths": { "/pets/{id}": { "put": { "parameters": [limit], "requestBody": pet, "responses": { "200": pet } } } },
        "components": { "schemas": { "Pet": { "type": "object", "required": ["name"], "properties": fields } } },
    }));
    let (schema, good) = (schema.under("/v1"), r#"{"name":"Rex","age":null}"#);
    let headers = [(axum::http::header::CONTENT_TYPE, "application/json".parse().unwrap())]
        .into_iter()
        .collect::<HeaderMap>();
    let cases = [
        ("/v1/pets/7?n=1", good, 200, good, None),
        ("/v2/pets/7?n=1", good, 200, good, Some("describes none")),
        ("/v1/cats/7?n=1", good, 200, good, Some("no such route")),
        ("/v1/pets/7", good, 200, good, Some("missing parameter `n`")),
        ("/v1/pets/7?n=many", good, 200, good, Some("parameter `n`")),
        ("/v1/pets/7?n=1&m=2", good, 200, good, Some("unknown parameter `m`")),
        ("/v1/pets/7?n=1", r#"{"name":1}"#, 200, good, Some("request/name")),
        ("/v1/pets/7?n=1", r#"{"name":"Rex","aeg":1}"#, 200, good, Some("unknown request field `aeg`")),
        ("/v1/pets/7?n=1", good, 201, good, Some("unknown status 201")),
        ("/v1/pets/7?n=1", good, 200, "{}", Some("response 200")),
    ];
    for (uri, body, status, answer, words) in cases {
        let complaints = schema.complaints(&[Exchange {
            version: Default::default(),
            method: axum::http::Method::PUT,
            uri: uri.parse().unwrap(),
            headers: headers.clone(),
            body: body.into(),
            status: status.try_into().unwrap(),
            response_headers: headers.clone(),
            response_body: answer.into(),
        }]);
        let is_found = |words| complaints.iter().any(|complaint| complaint.contains(words));
        assert!(words.map_or(complaints.is_empty(), is_found), "{uri} {body}: {complaints:?}");
    }
}
