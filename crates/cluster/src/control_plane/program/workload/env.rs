//! A container's variables, and the downward API.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kubetrial_model::{Json, quantity};
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Data, Pod, named};

type Env = BTreeMap<String, String>;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$|\$\(([^)]*)\)").expect("it is a valid pattern"));

/// `$(NAME)` becomes a known variable's value, and `$$` a `$`.
pub fn expand(text: &str, env: &Env) -> String {
    let value = |found: &Captures| match found.get(1) {
        Some(name) => env.get(name.as_str()).map_or(&found[0], String::as_str).to_owned(),
        None => "$".to_owned(),
    };
    REFERENCE.replace_all(text, value).into_owned()
}

impl Pod<'_> {
    /// A variable of `own` wins, so what the container's would have referred to need not exist.
    pub(super) fn env(&self, own: &Env) -> Result<Env, String> {
        let mut env = Env::from([("HOSTNAME".to_owned(), self.object.name().to_owned())]);
        for from in self.container["envFrom"].items() {
            for (kind, reference) in [("ConfigMap", &from["configMapRef"]), ("Secret", &from["secretRef"])] {
                let Some(name) = reference["name"].as_str() else { continue };
                let data: Data =
                    self.data(kind, name).map_or_else(|| self.lacks(reference, format!("{kind}/{name}")), Ok)?;
                env.extend(data.iter().map(|(key, value)| (format!("{}{key}", from["prefix"].text()), text(value))));
            }
        }
        env.extend(own.clone());
        for variable in self.container["env"].items().iter().filter(|it| !own.contains_key(it["name"].text())) {
            let value = match &variable["valueFrom"] {
                Value::Null => Some(expand(variable["value"].text(), &env)),
                from => self.value_from(from)?,
            };
            env.extend(value.map(|value| (variable["name"].text().to_owned(), value)));
        }
        Ok(env)
    }

    fn value_from(&self, from: &Value) -> Result<Option<String>, String> {
        for (kind, reference) in [("ConfigMap", &from["configMapKeyRef"]), ("Secret", &from["secretKeyRef"])] {
            if let (Some(name), Some(key)) = (reference["name"].as_str(), reference["key"].as_str()) {
                return match self.data(kind, name).and_then(|mut data| data.remove(key)) {
                    Some(value) => Ok(Some(text(&value))),
                    None => self.lacks(reference, format!("the key {key} of {kind}/{name}")),
                };
            }
        }
        self.downward(from).map(Some)
    }

    /// The value of a `fieldRef` or a `resourceFieldRef`.
    pub(super) fn downward(&self, from: &Value) -> Result<String, String> {
        if from["resourceFieldRef"].is_object() {
            return Ok(self.resource(&from["resourceFieldRef"]).to_string());
        }
        let path = from["fieldRef"]["fieldPath"].as_str().ok_or_else(|| format!("kubetrial cannot supply {from}"))?;
        let (path, key) = path.strip_suffix("']").and_then(|path| path.split_once("['")).unwrap_or((path, ""));
        Ok(
            match path.split('.').chain([key]).filter(|step| !step.is_empty()).fold(&self.object, |it, step| &it[step])
            {
                Value::Object(map) => {
                    let sorted: BTreeMap<_, _> = map.iter().collect();
                    sorted.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("\n")
                }
                value => value.text().to_owned(),
            },
        )
    }

    fn resource(&self, reference: &Value) -> u128 {
        let container = reference["containerName"].as_str().map(|name| named(&self.object["spec"]["containers"], name));
        let resources = &container.unwrap_or(&self.container)["resources"];
        let (bound, name) = reference["resource"].text().split_once('.').unwrap_or_default();
        // A request defaults to the limit, and a limit to what the node has.
        let of_node = match (bound, name) {
            ("requests", _) => "0",
            (_, "cpu") => "4",
            _ => "16Gi",
        };
        let amount = resources[bound][name].as_str().or(resources["limits"][name].as_str()).unwrap_or(of_node);
        let divisor = quantity(reference["divisor"].text()).filter(|divisor| *divisor > 0).or(quantity("1"));
        quantity(amount).zip(divisor).map_or(0, |(amount, divisor)| amount.div_ceil(divisor))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
