//! Decodes `as`, `can` and `cannot`.

use kubetrial_model::{AccessCheck, User};

use super::Result;
use crate::grammar::{ACCESS, USER};
use crate::yaml::Node;

pub(super) fn user(node: &Node) -> Result<User> {
    if node.scalar().is_some() {
        return Ok(User { user: header_value(node)?, ..User::default() });
    }
    let fields = node.fields(&USER)?;
    let values = |values: &Node| match values.is_empty() {
        true => Err(values.error("this key of `extra` has no value")),
        false => values.list(header_value),
    };
    Ok(User {
        user: fields.required("user", header_value)?,
        groups: fields.or_default("groups", |groups| groups.list(header_value))?,
        uid: fields.filled("uid", header_value)?,
        extra: fields.filled("extra", |extra| extra.dictionary(values))?.unwrap_or_default(),
    })
}

fn header_value(node: &Node) -> Result<String> {
    let text = node.name()?;
    if text.contains(char::is_control) { Err(node.expected("one line of text")) } else { Ok(text) }
}

/// `of_step` is the step's own `as`.
pub(super) fn access(node: &Node, is_allowed: bool, of_step: Option<&User>) -> Result<AccessCheck> {
    let fields = node.fields(&ACCESS)?;
    let user = fields.filled("as", user)?.or(of_step.cloned());
    let user = user.ok_or_else(|| node.error("an access check needs `as`, here or on its step"))?;
    let is_misspelt_account = match user.service_account() {
        Some((namespace, name)) => namespace.is_empty() || name.is_empty() || name.contains(':'),
        None => ["serviceaccount/", "system:serviceaccount"].iter().any(|it| user.user.to_lowercase().starts_with(it)),
    };
    if is_misspelt_account {
        let message = "this user would have no rights: a ServiceAccount is `system:serviceaccount:NAMESPACE:NAME`";
        return Err(fields.error("as", message));
    }
    let namespace = |name: &Node| name.name().map_err(|_| name.expected("a namespace, or \"*\" for all of them"));
    let check = AccessCheck {
        is_allowed,
        user,
        verb: fields.required("verb", Node::name)?,
        resource: fields.required("resource", Node::name)?,
        name: fields.written("name", Node::name)?,
        namespace: fields.written("namespace", namespace)?,
    };
    if check.is_about_a_path() {
        fields.forbid(&["name", "namespace"], "means nothing beside a path")?;
    }
    Ok(check)
}
