//! Follows the filter `InterPodAffinity`, to say which required pod affinity, or anti-affinity in either direction,
//! keeps a pod off a node.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::{OccupiedNode, labels, list, name, namespace, text};

/// A topology key and one of its values.
type Domain<'a> = (&'a str, &'a str);

#[derive(Default)]
pub struct Neighbours<'a> {
    affinity: &'a [Value],
    /// The domains with a pod that matches every term of the affinity.
    wanted: HashSet<Domain<'a>>,
    /// The first pod of a group that is drawn to itself may go anywhere.
    is_first: bool,
    /// By topology key, then its value: a pod there that this one's anti-affinity matches.
    shunned: Occupants<'a>,
    /// Likewise, a pod whose own anti-affinity matches this one.
    hostile: Occupants<'a>,
}

type Occupants<'a> = BTreeMap<&'a str, HashMap<&'a str, &'a str>>;

impl<'a> Neighbours<'a> {
    pub fn count(pod: &'a Value, hosts: &[OccupiedNode<'a>], namespaces: &[&Value]) -> Self {
        let namespaces =
            Namespaces(namespaces.iter().map(|known| (name(known), &known["metadata"]["labels"])).collect());
        let mut this = Self { affinity: required(pod, "podAffinity"), ..Self::default() };
        let attracts = |other| this.affinity.iter().all(|term| namespaces.term_matches(term, pod, other));

        for host in hosts {
            let domain = |term: &'a Value| {
                let key = text(&term["topologyKey"]);
                Some((key, host.label(key)?))
            };
            for &other in &host.pods {
                if attracts(other) {
                    this.wanted.extend(this.affinity.iter().filter_map(domain));
                }
                for (owner, target, occupants) in [(pod, other, &mut this.shunned), (other, pod, &mut this.hostile)] {
                    let terms = required(owner, "podAntiAffinity").iter();
                    for (key, value) in
                        terms.filter(|term| namespaces.term_matches(term, owner, target)).filter_map(domain)
                    {
                        occupants.entry(key).or_default().entry(value).or_insert(name(other));
                    }
                }
            }
        }
        this.is_first = this.wanted.is_empty() && attracts(pod);
        this
    }

    pub fn objections(&self, host: &OccupiedNode) -> Vec<String> {
        let mut reasons = Vec::new();
        for key in self.affinity.iter().map(|term| text(&term["topologyKey"])) {
            match host.label(key) {
                None => reasons.push(format!("lacks the label {key}, which its pod affinity needs")),
                Some(value) if self.is_first || self.wanted.contains(&(key, value)) => {}
                Some(value) => reasons.push(format!("its pod affinity finds no matching pod in {key}={value}")),
            }
        }
        reasons.dedup();
        for (key, value, other) in occupants_near(&self.shunned, host) {
            reasons.push(format!("its pod anti-affinity keeps it from Pod/{other} in {key}={value}"));
        }
        for (key, value, other) in occupants_near(&self.hostile, host) {
            // Replicas shun each other, and once is enough to say so.
            if self.shunned.get(key).and_then(|pods| pods.get(value)) != Some(&other) {
                reasons.push(format!("the pod anti-affinity of Pod/{other} keeps it out of {key}={value}"));
            }
        }
        reasons
    }
}

fn occupants_near<'a>(
    occupants: &Occupants<'a>,
    host: &OccupiedNode<'a>,
) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    occupants.iter().filter_map(|(&key, pods)| {
        let value = host.label(key)?;
        Some((key, value, *pods.get(value)?))
    })
}

/// The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into a pod's terms.
fn required<'a>(pod: &'a Value, kind: &str) -> &'a [Value] {
    list(&pod["spec"]["affinity"][kind]["requiredDuringSchedulingIgnoredDuringExecution"])
}

/// Each namespace's labels.
struct Namespaces<'a>(HashMap<&'a str, &'a Value>);

impl Namespaces<'_> {
    fn term_matches(&self, term: &Value, owner: &Value, target: &Value) -> bool {
        let (listed, selector) = (list(&term["namespaces"]), &term["namespaceSelector"]);
        let home = namespace(target);
        let selected = || match self.0.get(home) {
            Some(known) => labels::selects(selector, known),
            None => labels::selects(selector, &json!({"kubernetes.io/metadata.name": home})),
        };
        let in_scope = if listed.is_empty() && selector.is_null() {
            home == namespace(owner)
        } else {
            listed.iter().any(|listed| listed == home) || selected()
        };
        in_scope && labels::selects(&term["labelSelector"], &target["metadata"]["labels"])
    }
}
