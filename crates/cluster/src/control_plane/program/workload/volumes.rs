//! The content of a container's volumes.

use kubetrial_model::Json;
use serde_json::Value;

use super::{File, Files, Pod, Settings, env, named};

/// Its `ca.crt` is replaced: a program reaches the API server through the recording proxy.
const ROOT_CA_CONFIG_MAP: &str = "kube-root-ca.crt";

impl Pod<'_> {
    pub(super) fn add_volumes(&self, settings: &mut Settings) -> Result<(), String> {
        for mount in self.container["volumeMounts"].items() {
            let volume = named(&self.object["spec"]["volumes"], mount["name"].text());
            let sources = || volume["projected"]["sources"].items().iter().chain([volume]);
            let mut files = Files::new();
            for source in sources() {
                files.extend(self.read_source(source, &volume["projected"]["defaultMode"])?);
            }
            let path = normalize_path(mount["mountPath"].text());
            if path.is_empty() {
                continue;
            }
            let sub_path = mount["subPath"].as_str().map(str::to_owned);
            let sub_path = sub_path.unwrap_or_else(|| env::expand(mount["subPathExpr"].text(), &settings.env));
            let sub_path = normalize_path(&sub_path);
            let has_object = sources().flat_map(list_references).any(|(_, name, _)| name != ROOT_CA_CONFIG_MAP);
            if has_object || !files.is_empty() || mount["readOnly"] == true {
                settings.read_only_paths.push(path.clone());
            }
            settings.mount_paths.push(path.clone());
            // A kubelet never updates a `subPath`.
            if has_object && sub_path.is_empty() {
                settings.live_volumes.insert(path, files);
                continue;
            }
            for (name, file) in files {
                let name = normalize_path(&name);
                if let Some(suffix) =
                    name.strip_prefix(&sub_path).filter(|suffix| suffix.is_empty() || suffix.starts_with('/'))
                {
                    settings.files.insert(format!("{path}{suffix}"), file);
                }
            }
            settings.directories.extend((!settings.files.contains_key(&path)).then_some(path));
        }
        Ok(())
    }

    /// The files of a volume, or of one source of a projected volume. Any other kind of volume is empty.
    fn read_source(&self, source: &Value, projected_mode: &Value) -> Result<Files, String> {
        let mut files = Files::new();
        for item in source["downwardAPI"]["items"].items() {
            files.insert(item["path"].text().to_owned(), File::new(self.downward(item)?));
        }
        files.extend(source["serviceAccountToken"]["path"].as_str().map(|path| (path.into(), File::new(self.token))));
        for (kind, name, reference) in list_references(source) {
            let data = match self.data(kind, name) {
                _ if (kind, name) == ("ConfigMap", ROOT_CA_CONFIG_MAP) => {
                    [("ca.crt".into(), self.api_authority.into())].into()
                }
                Some(data) => data,
                None => self.lacks(reference, format!("{kind}/{name}"))?,
            };
            let build_file = |content: &Vec<u8>, item_mode: &Value| {
                let mode = [item_mode, &reference["defaultMode"], projected_mode].into_iter().find_map(Value::as_i64);
                File { content: content.clone(), is_executable: mode.is_some_and(|mode| mode & 0o111 != 0) }
            };
            for item in reference["items"].items() {
                match data.get(item["key"].text()) {
                    Some(content) => {
                        drop(files.insert(item["path"].text().to_owned(), build_file(content, &item["mode"])))
                    }
                    None => self.lacks(reference, format!("the key {} of {kind}/{name}", item["key"].text()))?,
                }
            }
            if reference["items"].items().is_empty() {
                files.extend(data.iter().map(|(key, content)| (key.clone(), build_file(content, &Value::Null))));
            }
        }
        Ok(files)
    }
}

/// The kind, name and reference of the ConfigMap or Secret that a volume source names.
fn list_references(source: &Value) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    [("ConfigMap", &source["configMap"]), ("Secret", &source["secret"])].into_iter().filter_map(|(kind, reference)| {
        Some((kind, reference["name"].as_str().or(reference["secretName"].as_str())?, reference))
    })
}

/// With a `/` before each name, and no `..` that could lead out of a pod's root directory. The root is empty.
pub fn normalize_path(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        if name == ".." { _ = names.pop() } else { names.push(name) }
    }
    names.iter().flat_map(|name| ["/", name]).collect()
}
