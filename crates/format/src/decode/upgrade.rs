//! Decodes `upgrade`: it finds the case's release, and lays the step's settings over that one's.

use kubetrial_model::{DEFAULT_RELEASE, HelmSource, HelmUpgrade, Source, SourcePart, did_you_mean};

use super::Result;
use super::source::{chart_path, helm_values};
use crate::grammar::UPGRADE;
use crate::yaml::Node;

/// The case's releases, as the steps so far leave them.
#[derive(Default)]
pub(super) struct Releases(Vec<HelmSource>);

fn name_of(release: &HelmSource) -> &str {
    release.release.as_deref().unwrap_or(DEFAULT_RELEASE)
}

impl Releases {
    pub fn add(&mut self, source: &Source) {
        let charts = source.parts.iter().map(|part| &part.value);
        self.0.extend(charts.filter_map(|part| if let SourcePart::Helm(it) = part { Some(it.clone()) } else { None }));
    }

    /// An upgrade that `is_denied` leaves the release's settings as they were, and takes up a revision.
    pub fn upgrade(&mut self, node: &Node, is_denied: bool) -> Result<Source> {
        let fields = node.fields(&UPGRADE)?;
        let wanted = fields.filled("release", Node::name)?;
        let names: Vec<String> = self.0.iter().map(|release| name_of(release).to_owned()).collect();
        let mut chosen =
            self.0.iter_mut().filter(|release| wanted.as_ref().is_none_or(|name| name == name_of(release)));
        let release = match (chosen.next(), chosen.next(), &wanted) {
            (Some(only), None, _) => only,
            _ if names.is_empty() => {
                return Err(node.error("`upgrade` needs a `helm` source in this case's `given` or an earlier `input`"));
            }
            (None, _, Some(name)) => {
                let hint = did_you_mean(name, names.iter().map(String::as_str));
                let message = format!("this case has no release `{name}`{hint}\nIt has: {}", names.join(", "));
                return Err(fields.error("release", message));
            }
            _ => {
                let message = "this case has several releases: give each a `release` of its own, and name one here";
                return Err(node.error(format!("{message}\nIt has: {}", names.join(", "))));
            }
        };
        let mut upgraded = release.clone();
        upgraded.chart = fields.filled("chart", chart_path)?.unwrap_or(upgraded.chart);
        upgraded.upgrades.push(HelmUpgrade {
            values: fields.written("values", helm_values)?,
            values_files: fields.filled_list("valuesFiles", Node::path)?,
        });
        if is_denied {
            release.upgrades.push(HelmUpgrade::default());
        } else {
            *release = upgraded.clone();
        }
        Ok(Source { parts: vec![node.locate(SourcePart::Helm(upgraded))], patch: None, at: node.at() })
    }
}
