//! Tells which expressions of a model can be run once more without changing anything.

use std::collections::{HashMap, HashSet};

use starlark_syntax::syntax::ast::{AssignTargetP, AstStmt, ExprP, StmtP};
use starlark_syntax::syntax::uniplate::Visit;

use super::syntax::{Node, walk};

const FUNCTIONS: &str = "abs all any bool dict enumerate getattr hasattr int len list max min null range \
    reversed sorted str tuple type zip";
const METHODS: &str =
    "count elems endswith find get index items keys lower split startswith strip upper values";

/// The functions that change nothing, and do not call themselves.
pub(super) struct Pure<'a>(HashSet<&'a str>);

impl<'a> Pure<'a> {
    pub fn of(module: &'a AstStmt) -> Self {
        let mut definitions = HashMap::<_, Vec<_>>::new();
        walk(Visit::Stmt(module), &mut |node| {
            if let Visit::Stmt(statement) = node
                && let StmtP::Def(def) = &statement.node
            {
                definitions.entry(def.name.ident.as_str()).or_default().push(&*def.body);
            }
        });
        let mut pure =
            Self(FUNCTIONS.split(' ').filter(|it| !definitions.contains_key(it)).collect());
        loop {
            let found = definitions
                .extract_if(|_, bodies| bodies.iter().all(|it| pure.allows(Visit::Stmt(it))));
            let found: Vec<_> = found.map(|(name, _)| name).collect();
            if found.is_empty() {
                return pure;
            }
            pure.0.extend(found);
        }
    }

    pub fn allows(&self, node: Node<'_>) -> bool {
        let mut is_pure = true;
        walk(node, &mut |node| {
            is_pure &= match node {
                Visit::Stmt(statement) => match &statement.node {
                    StmtP::Assign(assign) => {
                        matches!(assign.lhs.node, AssignTargetP::Identifier(_))
                    }
                    other => !matches!(other, StmtP::AssignModify(..)),
                },
                Visit::Expr(expression) => match &expression.node {
                    ExprP::Call(function, _) => match &function.node {
                        ExprP::Identifier(name) => self.0.contains(name.ident.as_str()),
                        ExprP::Dot(_, method) => METHODS.split(' ').any(|it| it == method.node),
                        _ => false,
                    },
                    _ => true,
                },
            }
        });
        is_pure
    }
}
