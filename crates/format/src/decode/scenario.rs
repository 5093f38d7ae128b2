//! Decodes one case into its set-up and steps. Its overlay and variables are applied first, so they need no rules here.

use std::path::Path;

use kubetrial_model::{Action, NamespaceOptions, Scenario, Source, SourcePart, Step, TargetedPatch};

use super::access::user;
use super::action::{pods, run, update};
use super::expect::expect;
use super::nodes::{KnownNodes, NodeFiles};
use super::source::{patch, source};
use super::suite::requires;
use super::upgrade::Releases;
use super::{Fields, Result};
use crate::grammar::{NAMESPACE, SCENARIO, STEP};
use crate::load::namespace_as_typed;
use crate::yaml::Node;

pub(crate) struct Context<'a> {
    /// The file that `each` gives as the input.
    pub each: Option<&'a Path>,
    pub expect_optional: bool,
    pub node_files: &'a mut NodeFiles,
}

pub(crate) fn scenario(node: &Node, context: Context) -> Result<Scenario<Source>> {
    let fields = node.fields(&SCENARIO)?;
    let mut fleet = KnownNodes::default();
    fields.optional("nodes", |nodes| fleet.apply(nodes, context.node_files))?;
    let nodes = fleet.nodes();

    let mut steps = vec![step(fields, first_action(fields, context.each)?, fields.place("input"), &fleet)?];
    let given = fields.or_default("given", |given| (!given.items().is_empty()).then(|| source(given)).transpose())?;
    let mut releases = Releases::default();
    given.iter().chain(steps[0].action.source()).for_each(|source| releases.add(source));
    steps.extend(fields.filled_list("then", |item| later_step(item, &mut fleet, &mut releases, context.node_files))?);
    if !fields.has("expect") && !fields.has("then") && !context.expect_optional {
        return Err(node.error(
            "this has no `expect`, and so checks nothing: write one, or let `kubetrial record` write what happens",
        ));
    }
    Ok(Scenario {
        at: node.at(),
        description: fields.optional("description", |text| Ok(namespace_as_typed(&text.text()?)))?,
        links: fields.or_default("links", Node::names)?,
        tags: fields.or_default("tags", Node::names)?,
        requires: fields.or_default("requires", requires)?,
        nodes,
        namespace: fields.or_default("namespace", namespace)?,
        given,
        steps,
    })
}

fn namespace(node: &Node) -> Result<NamespaceOptions> {
    let fields = node.fields(&NAMESPACE)?;
    Ok(NamespaceOptions {
        labels: fields.or_default("labels", Node::text_map)?,
        annotations: fields.or_default("annotations", Node::text_map)?,
    })
}

fn first_action(fields: Fields, each: Option<&Path>) -> Result<Action<Source>> {
    let input = match each {
        Some(file) => {
            fields.forbid(&["input"], "cannot stand beside `each`, which gives the input")?;
            let place = fields.place("each");
            Some(Source { parts: vec![place.locate(SourcePart::File(file.to_owned()))], patch: None, at: place.at() })
        }
        None => fields.filled("input", source)?,
    };
    let Some(mut input) = input else {
        fields.forbid(&["patch", "target", "as", "strict", "interrupt"], "needs an `input`")?;
        return Ok(Action::Observe);
    };
    let target = fields.optional("target", Node::reference)?;
    input.patch =
        fields.filled("patch", patch)?.map(|patch| fields.place("patch").locate(TargetedPatch { target, patch }));
    Ok(Action::Input(input))
}

fn later_step(
    node: &Node,
    fleet: &mut KnownNodes,
    releases: &mut Releases,
    node_files: &mut NodeFiles,
) -> Result<Step<Source>> {
    let fields = node.fields(&STEP)?;
    if node.entries().len() == 1 && fields.has("expect") {
        return step(fields, Action::Observe, fields.place("expect"), fleet);
    }
    let key = fields.one_of(&["input", "apply", "update", "delete", "nodes", "pods", "drain", "run", "upgrade"])?;
    if key == "run" {
        fields.forbid(&["as", "strict"], "has no effect on `run`: the program makes its own requests")?;
    }
    if let Some(upgrade) = node.get("upgrade").filter(|upgrade| !upgrade.is_null()) {
        // With no key at all, it upgrades to the same.
        let is_denied = node.get("expect").is_some_and(|expect| expect.get("denied").is_some());
        return step(fields, Action::Upgrade(releases.upgrade(upgrade, is_denied)?), fields.place(key), fleet);
    }
    let action = fields.required(key, |value| match key {
        "input" => source(value).inspect(|source| releases.add(source)).map(Action::Input),
        "apply" => source(value).map(Action::Apply),
        "update" => update(value),
        "drain" => fleet.drain(value).map(Action::Drain),
        "run" => run(value),
        "delete" => value.reference().map(Action::Delete),
        "nodes" => fleet.apply(value, node_files).map(|()| Action::Nodes(fleet.nodes())),
        _ => pods(value),
    })?;
    step(fields, action, fields.place(key), fleet)
}

fn step(fields: Fields, action: Action<Source>, place: &Node, fleet: &KnownNodes) -> Result<Step<Source>> {
    let user = fields.filled("as", user)?;
    let mut expect = fields.filled("expect", |node| expect(node, &action, user.as_ref(), fleet))?;
    if let Some(expect) = &mut expect {
        expect.at = fields.place("expect").at();
    }
    let interrupt = fields.or_default("interrupt", Node::flag)?;
    if interrupt && !expect.as_ref().is_some_and(|expect| expect.observes()) {
        return Err(fields.error(
            "interrupt",
            "`interrupt` needs an `expect` that looks at what the operator leaves, such as `objects`",
        ));
    }
    Ok(Step {
        interrupt,
        at: place.at(),
        user,
        strict: fields.optional("strict", Node::flag)?.unwrap_or(true),
        expect,
        action,
    })
}
