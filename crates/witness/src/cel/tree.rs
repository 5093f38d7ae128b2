//! A rule's syntax tree, with few kinds of node. Every macro over a list becomes a [`Loop`], so `all`, `exists` and
//! `in` are all a count of items. Two spellings of a rule often give one tree.

use std::rc::Rc;

use cel::common::ast::{self, LiteralValue};
use cel::parser::PrattParser;
use serde_json::Value;

use super::Spot;

pub const SELF: usize = 0;
pub const OLD_SELF: usize = 1;

/// The names of calls that have no name in a rule.
pub mod name {
    pub use cel::common::ast::operators::{
        ADD, CONDITIONAL, DIVIDE, EQUALS, GREATER, GREATER_EQUALS, IN, INDEX, LESS, LESS_EQUALS, LOGICAL_AND,
        LOGICAL_NOT, LOGICAL_OR, MODULO, MULTIPLY, NEGATE, NOT_EQUALS, OPT_INDEX, OPT_SELECT, SUBSTRACT,
    };

    pub const COMPARISONS: [&str; 6] = [EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS];
    pub const LIST: &str = "@list";
    /// Whether a field is set, in an object that must be.
    pub const HAS: &str = "@has";
    /// Whether a field and all that is above it are set. A second argument is what precedes the first `?`, which must
    /// be set.
    pub const PRESENT: &str = "hasValue";
    /// A map's entry by its position, which it keeps when its key is changed.
    pub const ENTRY: &str = "@entry";
    /// The key or index of a loop's entry.
    pub const KEY: &str = "@key";
    /// What a loop with one variable sees: a list's item, but a map's key.
    pub const ITEM: &str = "@item";
    /// Whether a string is valid in a named format.
    pub const MATCHES_FORMAT: &str = "@matchesFormat";
    pub const SIZE: &str = "size";
    pub const UNKNOWN: &str = "@unknown";
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Value),
    /// `self`, `oldSelf`, or the entry of a loop.
    Variable(usize),
    At(Spot),
    /// A method's receiver is its first argument, and a field is an index.
    Call(Rc<str>, Rc<[Expr]>),
    Loop(Rc<Loop>),
}

/// The list of `gives`, for each entry of `over` for which `keeps` holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub over: Expr,
    pub entry: usize,
    pub keeps: Expr,
    pub gives: Expr,
}

impl Expr {
    /// What cannot be read becomes a call whose value is unknown.
    pub fn parse(rule: &str) -> Self {
        let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
        let names = vec![("self".into(), Self::Variable(SELF)), ("oldSelf".into(), Self::Variable(OLD_SELF))];
        let unread = |_| Self::call(name::UNKNOWN, [Self::Literal(rule.into())]);
        parser.parse(rule).map_or_else(unread, |tree| Lowering { names, variables: OLD_SELF }.lower(&tree))
    }

    pub fn call(name: &str, args: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(name.into(), args.into_iter().collect())
    }

    pub fn as_call(&self) -> Option<(&str, &[Self])> {
        if let Self::Call(name, args) = self { Some((name, args)) } else { None }
    }

    /// The loop, if this is the number of its items.
    pub fn as_count(&self) -> Option<&Rc<Loop>> {
        if let Some((name::SIZE, [Self::Loop(counted)])) = self.as_call() { Some(counted) } else { None }
    }

    /// With `value` in place of a variable.
    pub fn with(&self, variable: usize, value: &Self) -> Self {
        let inner = |expr: &Self| expr.with(variable, value);
        match self {
            Self::Variable(own) if *own == variable => value.clone(),
            Self::Call(name, args) => Self::Call(name.clone(), args.iter().map(inner).collect()),
            Self::Loop(it) => {
                let (over, keeps, gives) = (inner(&it.over), inner(&it.keeps), inner(&it.gives));
                Self::Loop(Rc::new(Loop { over, entry: it.entry, keeps, gives }))
            }
            _ => self.clone(),
        }
    }

    /// Itself and all below it.
    pub fn parts(&self) -> Vec<&Self> {
        let below = match self {
            Self::Call(_, args) => args.iter().collect(),
            Self::Loop(it) => vec![&it.over, &it.keeps, &it.gives],
            _ => Vec::new(),
        };
        std::iter::once(self).chain(below.into_iter().flat_map(Self::parts)).collect()
    }

    pub fn is_transition(&self) -> bool {
        self.parts().contains(&&Self::Variable(OLD_SELF))
    }
}

struct Lowering {
    /// What each name in scope stands for, the innermost last.
    names: Vec<(String, Expr)>,
    variables: usize,
}

impl Lowering {
    fn lower(&mut self, tree: &ast::IdedExpr) -> Expr {
        match &tree.expr {
            ast::Expr::Literal(literal) => literal_of(literal),
            ast::Expr::Ident(name) => {
                let bound = self.names.iter().rfind(|(own, _)| own == name);
                bound.map_or_else(|| Expr::call(name, []), |(_, expr)| expr.clone())
            }
            ast::Expr::Select(select) => {
                let field = field_of(self.lower(&select.operand), &select.field);
                if select.test { Expr::call(name::HAS, [field]) } else { field }
            }
            ast::Expr::List(list) => Expr::call(name::LIST, list.elements.iter().map(|item| self.lower(item))),
            ast::Expr::Call(call) => self.call(call),
            ast::Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            ast::Expr::Map(map) if map.entries.is_empty() => Expr::Literal(Value::Object(Default::default())),
            // Its text keeps it apart from other rules.
            other => Expr::call(name::UNKNOWN, [Expr::Literal(format!("{other:?}").into())]),
        }
    }

    fn call(&mut self, call: &ast::CallExpr) -> Expr {
        let function = call.func_name.as_str();
        // The parser knows no macro with two variables.
        if let (Some(over), "all" | "exists" | "existsOne" | "exists_one", [key, value, test]) =
            (&call.target, function, &call.args[..])
            && let (ast::Expr::Ident(key), ast::Expr::Ident(value)) = (&key.expr, &value.expr)
        {
            return quantified(function, self.each(over, &[key, value], Some(test), None));
        }
        if let Some(ast::Expr::Ident(namespace)) = call.target.as_ref().map(|target| &target.expr)
            && self.names.iter().all(|(name, _)| name != namespace)
        {
            return Expr::call(&format!("{namespace}.{function}"), call.args.iter().map(|arg| self.lower(arg)));
        }
        let args: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).map(|arg| self.lower(arg)).collect();
        match (function, &args[..]) {
            (name::OPT_SELECT, [object, Expr::Literal(Value::String(field))]) => field_of(object.clone(), field),
            (name::OPT_INDEX, _) => Expr::call(name::INDEX, args),
            ("value" | "dyn", [only]) => only.clone(),
            (name::PRESENT, [Expr::Call(inner, args)]) if &**inner == "validate" => {
                Expr::call(name::LOGICAL_NOT, [Expr::Call(name::MATCHES_FORMAT.into(), args.clone())])
            }
            (name::PRESENT, [optional]) => self.lower_presence(call, optional),
            ("orValue", [optional, other]) => {
                let is_present = self.lower_presence(call, optional);
                Expr::call(name::CONDITIONAL, [is_present, optional.clone(), other.clone()])
            }
            (name::IN, [wanted, over]) if !matches!(over.as_call(), Some((name::LIST, _))) => {
                let (mut each, item) = self.open(over.clone());
                each.keeps = both(each.keeps, Expr::call(name::EQUALS, [item, wanted.clone()]));
                count(each, name::GREATER_EQUALS, 1)
            }
            (name::LOGICAL_AND | name::LOGICAL_OR, _) => {
                let operands = args.iter().flat_map(|arg| match arg.as_call() {
                    Some((inner, operands)) if inner == function => operands,
                    _ => std::slice::from_ref(arg),
                });
                Expr::call(function, operands.cloned())
            }
            _ => Expr::call(function, args),
        }
    }

    /// Whether `optional`, the receiver of `call`, has a value. `self.a.?b` crashes without `a`, and `self.?a.b` does not.
    fn lower_presence(&mut self, call: &ast::CallExpr, optional: &Expr) -> Expr {
        let base = call.target.as_deref().and_then(find_optional_base).map(|base| self.lower(base));
        let base = base.filter(|base| matches!(base.as_call(), Some((name::INDEX, _))));
        Expr::call(name::PRESENT, [optional.clone()].into_iter().chain(base))
    }

    /// The parser has written each macro as a fold, whose start and step tell which it was.
    fn comprehension(&mut self, fold: &ast::ComprehensionExpr) -> Expr {
        let (over, names) = (&fold.iter_range, [&fold.iter_var]);
        let macro_of = |name, test, this: &mut Self| quantified(name, this.each(over, &names, Some(test), None));
        match (&fold.accu_init.expr, operands(&fold.loop_step)) {
            (_, Some((name::LOGICAL_AND, [_, test]))) => macro_of("all", test, self),
            (_, Some((name::LOGICAL_OR, [_, test]))) => macro_of("exists", test, self),
            (ast::Expr::Literal(_), Some((name::CONDITIONAL, [test, ..]))) => macro_of("exists_one", test, self),
            (_, Some((name::CONDITIONAL, [test, step, _]))) => {
                Expr::Loop(self.each(over, &names, Some(test), appended(step)).0.into())
            }
            _ => Expr::Loop(self.each(over, &names, None, appended(&fold.loop_step)).0.into()),
        }
    }

    /// A loop over a value, and its item. A loop over another loop's list is that loop, carried on.
    fn open(&mut self, over: Expr) -> (Loop, Expr) {
        if let Expr::Loop(inner) = over {
            return (Loop::clone(&inner), inner.gives.clone());
        }
        self.variables += 1;
        let item = Expr::call(name::ITEM, [Expr::Variable(self.variables)]);
        (Loop { over, entry: self.variables, keeps: Expr::Literal(true.into()), gives: item.clone() }, item)
    }

    /// The loop that keeps what passes `test`, and the one that keeps what fails it.
    fn each(
        &mut self,
        over: &ast::IdedExpr,
        names: &[&String],
        test: Option<&ast::IdedExpr>,
        gives: Option<&ast::IdedExpr>,
    ) -> (Loop, Loop) {
        let over = self.lower(over);
        let is_carried_on = matches!(over, Expr::Loop(_));
        let (mut each, item) = self.open(over);
        let (outer, entry) = (self.names.len(), Expr::Variable(each.entry));
        let values = match names {
            [_] => vec![item],
            _ => vec![Expr::call(name::KEY, [entry.clone()]), if is_carried_on { item } else { entry }],
        };
        self.names.extend(names.iter().map(|name| name.to_string()).zip(values));
        let test = test.map_or(Expr::Literal(true.into()), |test| self.lower(test));
        each.gives = gives.map_or(each.gives, |gives| self.lower(gives));
        self.names.truncate(outer);
        let keeping = |test| Loop { keeps: both(each.keeps.clone(), test), ..each.clone() };
        (keeping(test.clone()), keeping(Expr::call(name::LOGICAL_NOT, [test])))
    }
}

fn operands(tree: &ast::IdedExpr) -> Option<(&str, &[ast::IdedExpr])> {
    if let ast::Expr::Call(call) = &tree.expr { Some((&call.func_name, &call.args)) } else { None }
}

/// The operand of the first `?` in a chain of selections.
fn find_optional_base(chain: &ast::IdedExpr) -> Option<&ast::IdedExpr> {
    match (&chain.expr, operands(chain)) {
        (ast::Expr::Select(select), _) => find_optional_base(&select.operand),
        (_, Some((name::INDEX, [operand, _]))) => find_optional_base(operand),
        (_, Some((name::OPT_SELECT | name::OPT_INDEX, [operand, _]))) => find_optional_base(operand).or(Some(operand)),
        _ => None,
    }
}

/// The item in `result + [item]`.
fn appended(step: &ast::IdedExpr) -> Option<&ast::IdedExpr> {
    if let ast::Expr::List(list) = &operands(step)?.1.last()?.expr { list.elements.first() } else { None }
}

fn quantified(quantifier: &str, (passing, failing): (Loop, Loop)) -> Expr {
    match quantifier {
        "all" => count(failing, name::EQUALS, 0),
        "exists" => count(passing, name::GREATER_EQUALS, 1),
        _ => count(passing, name::EQUALS, 1),
    }
}

fn count(counted: Loop, comparison: &str, number: i64) -> Expr {
    Expr::call(comparison, [Expr::call(name::SIZE, [Expr::Loop(counted.into())]), Expr::Literal(number.into())])
}

fn both(first: Expr, second: Expr) -> Expr {
    if first == Expr::Literal(true.into()) { second } else { Expr::call(name::LOGICAL_AND, [first, second]) }
}

/// Kubernetes escapes the names that CEL cannot spell.
fn field_of(object: Expr, escaped: &str) -> Expr {
    let signs = [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")];
    let keyword = escaped.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")).filter(|it| !it.contains('_'));
    let unescaped = || signs.iter().fold(escaped.to_owned(), |field, (sign, text)| field.replace(sign, text));
    Expr::call(name::INDEX, [object, Expr::Literal(keyword.map_or_else(unescaped, Into::into).into())])
}

fn literal_of(literal: &LiteralValue) -> Expr {
    Expr::Literal(match literal {
        LiteralValue::Boolean(value) => (**value).into(),
        LiteralValue::Double(value) => (**value).into(),
        LiteralValue::Int(value) => (**value).into(),
        LiteralValue::UInt(value) => (**value).into(),
        LiteralValue::String(value) => value.inner().into(),
        LiteralValue::Null => Value::Null,
        LiteralValue::Bytes(bytes) => return Expr::call(name::UNKNOWN, [Expr::Literal(format!("{bytes:?}").into())]),
    })
}
