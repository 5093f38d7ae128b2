//! The small part of JMESPath that a scenario can say: paths, comparisons, and values that are known before the test runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use kubetrial_format::foreign::Yaml;
use kubetrial_format::{LoadError, limits};
use kubetrial_model::{Location, shortened};
use regex::Regex;
use serde_json::Value;

use super::settings::check_compiler;
use crate::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Literal(Value),
    Variable(String, Vec<Segment>),
    /// From the value in hand, which `@` and the empty path stand for.
    Path(Vec<Segment>),
    List(Vec<Self>),
    Call(String, Vec<Self>),
    Not(Box<Self>),
    Compare(Box<Self>, &'static str, Box<Self>),
    /// `value || fallback`, as an argument.
    Or(Box<Self>, Box<Self>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Key(String),
    /// `[?key == value]`.
    Filter(String, Expression),
    /// `| [0]`.
    First,
}

/// What stands in the brackets of `(…)`, if the text is an expression.
pub fn source(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('(')?.strip_suffix(')').filter(|inner| !inner.is_empty() && !inner.contains('\n'))?;
    Some(inner.strip_prefix("jp;").unwrap_or(inner))
}

pub fn not_converted(text: &str, at: &Location) -> LoadError {
    LoadError { at: at.clone(), message: format!("no matcher says what this expression does: {}", shortened(text)) }
}

pub fn parse(source: &str) -> Option<Expression> {
    let mut parser = Parser { rest: source, depth: 0 };
    parser.comparison().filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn need(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }

    /// The text up to the next `quote` that no backslash escapes, without the escapes that go-jmespath reads there.
    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut characters = self.rest.trim_start().strip_prefix(quote)?.chars();
        let mut text = String::new();
        loop {
            match characters.next()? {
                '\\' => {
                    let escaped = characters.next()?;
                    let is_removed = quote != '"' && escaped == quote || quote == '\'' && escaped == '\\';
                    text.extend((!is_removed).then_some('\\').into_iter().chain([escaped]));
                }
                character if character == quote => break,
                character => text.push(character),
            }
        }
        self.rest = characters.as_str();
        if quote == '"' { serde_json::from_str(&format!("\"{text}\"")).ok() } else { Some(text) }
    }

    fn name(&mut self) -> Option<String> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*([A-Za-z_][A-Za-z0-9_]*)").expect("it is fixed"));
        let Some(found) = NAME.captures(self.rest) else { return self.quoted('"') };
        self.rest = &self.rest[found[0].len()..];
        Some(found[1].to_owned())
    }

    fn comparison(&mut self) -> Option<Expression> {
        let left = self.operand()?;
        match ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|sign| self.take(sign)) {
            Some(sign) => Some(Expression::Compare(left.into(), sign, self.operand()?.into())),
            None => Some(left),
        }
    }

    fn parse_argument(&mut self) -> Option<Expression> {
        let value = self.comparison()?;
        Some(if self.take("||") { Expression::Or(value.into(), self.comparison()?.into()) } else { value })
    }

    fn operand(&mut self) -> Option<Expression> {
        self.depth += 1;
        let operand = if self.depth > limits::NESTING { None } else { self.term() };
        self.depth -= 1;
        operand
    }

    fn term(&mut self) -> Option<Expression> {
        if let Some(text) = self.quoted('\'') {
            return Some(Expression::Literal(text.into()));
        }
        if let Some(json) = self.quoted('`') {
            return serde_json::from_str(&json).ok().map(Expression::Literal);
        }
        if self.take("!") {
            return Some(Expression::Not(self.operand()?.into()));
        }
        if self.take("(") {
            return self.comparison().filter(|_| self.take(")"));
        }
        if self.take("[") {
            return self.until("]").map(Expression::List);
        }
        if self.take("$") {
            return Some(Expression::Variable(self.name()?, self.segments(Vec::new())?));
        }
        if self.take("@") {
            return self.segments(Vec::new()).map(Expression::Path);
        }
        match self.name()? {
            function if self.take("(") => Some(Expression::Call(function, self.until(")")?)),
            // To JMESPath this is a field that nothing has.
            null if null == "null" => Some(Expression::Literal(Value::Null)),
            key => self.segments(vec![Segment::Key(key)]).map(Expression::Path),
        }
    }

    fn until(&mut self, end: &str) -> Option<Vec<Expression>> {
        let mut items = vec![self.parse_argument()?];
        while self.take(",") {
            items.push(self.parse_argument()?);
        }
        self.need(end).map(|()| items)
    }

    fn segments(&mut self, mut segments: Vec<Segment>) -> Option<Vec<Segment>> {
        while segments.len() < limits::NESTING {
            segments.push(if self.take(".") {
                Segment::Key(self.name()?)
            } else if self.take("[?") {
                let key = self.name()?;
                self.need("==")?;
                Segment::Filter(key, self.operand().filter(|_| self.take("]"))?)
            } else if !self.rest.trim_start().starts_with("||") && self.take("|") {
                self.need("[0]").map(|()| Segment::First)?
            } else {
                return Some(segments);
            });
        }
        None
    }
}

/// A binding that cannot be worked out is an error only where it is used.
#[derive(Clone)]
pub struct Bindings(HashMap<String, Result<Value>>);

impl Bindings {
    pub fn of(name: &str, value: &str) -> Self {
        Self([(name.to_owned(), Ok(value.into()))].into())
    }

    /// Takes a `{name, value}`, and returns them.
    pub fn add(&mut self, binding: &Yaml) -> Result<(String, Result<Value>)> {
        let name = self.text(&binding.only("name value compiler")?.required("name")?)?;
        let value = check_compiler(binding.get("compiler"))
            .and_then(|()| binding.get("value").map_or(Ok(Value::Null), |value| self.fill(&value)));
        self.0.insert(name.clone(), value.clone());
        Ok((name, value))
    }

    /// A value with each expression in it worked out. Keys stay as they are.
    pub fn fill(&self, node: &Yaml) -> Result<Value> {
        if node.is_map() {
            return node.entries().map(|(key, _, value)| Ok((key, self.fill(&value)?))).collect();
        }
        if node.is_list() {
            return node.items()?.iter().map(|item| self.fill(item)).collect();
        }
        let value = node.json();
        let Some((text, source)) = value.as_str().and_then(|text| Some((text, source(text)?))) else {
            return Ok(value);
        };
        let unknown =
            || node.error(format!("this expression's value is not known before the test runs: {}", shortened(text)));
        parse(source).and_then(|expression| self.evaluate(&expression)).ok_or_else(unknown)?
    }

    pub fn text(&self, node: &Yaml) -> Result<String> {
        match self.fill(node)? {
            Value::String(text) => Ok(text),
            _ => Err(node.error("expected a string")),
        }
    }

    pub fn text_of(&self, map: &Yaml, key: &str) -> Result<Option<String>> {
        Ok(map.get(key).map(|node| self.text(&node)).transpose()?.filter(|text| !text.is_empty()))
    }

    /// `None` if it depends on the cluster, or on a function that is not known here.
    pub fn evaluate(&self, expression: &Expression) -> Option<Result<Value>> {
        let all = |items: &[Expression]| -> Option<Result<Vec<Value>>> {
            items.iter().map(|item| self.evaluate(item)).collect()
        };
        match expression {
            Expression::Literal(value) => Some(Ok(value.clone())),
            Expression::Variable(name, path) => match self.0.get(name)? {
                Err(error) => Some(Err(error.clone())),
                Ok(value) => {
                    let field = path.iter().try_fold(value, |value, segment| match segment {
                        Segment::Key(key) => Some(&value[key]),
                        _ => None,
                    });
                    field.cloned().map(Ok)
                }
            },
            Expression::List(items) => all(items).map(|items| items.map(Value::Array)),
            Expression::Call(function, arguments) => match all(arguments)? {
                Ok(arguments) => call(function, &arguments).map(Ok),
                Err(error) => Some(Err(error)),
            },
            _ => None,
        }
        // Bindings that are made of others can double with each.
        .filter(|value| !value.as_ref().is_ok_and(|value| value.to_string().len() > limits::FILE_BYTES / 16))
    }
}

fn call(function: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (function, arguments) {
        ("join", [Value::String(between), Value::Array(parts)]) => {
            parts.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.into_iter().join(between).into()
        }
        ("concat", [Value::String(one), Value::String(other)]) => format!("{one}{other}").into(),
        ("to_string", [Value::String(text)]) => text.as_str().into(),
        ("to_string", [value @ (Value::Number(_) | Value::Bool(_))]) => value.to_string().into(),
        _ => return None,
    })
}
