//! Lists the small changes that make mutants, by walking the model's syntax tree.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use blindgate_base::source::{BadInput, Source};
use starlark_syntax::syntax::ast::{
    AssignTargetP, AstExpr, AstLiteral, AstStmt, BinOp, ClauseP, ExprP, StmtP,
};
use starlark_syntax::syntax::uniplate::Visit;

use crate::model::syntax::{self, Node, Tokens, as_call, range, walk};

/// One change to the model's text, which makes one mutant.
pub(super) struct Edit {
    pub line: usize,
    /// The name of the change, such as `>= to >`, as the author writes it in `# equivalent(...)`.
    pub change: String,
    span: Range<usize>,
    text: String,
}

impl Edit {
    pub fn apply(&self, source: &Source) -> Source {
        let (before, after) = (&source.text[..self.span.start], &source.text[self.span.end..]);
        Source::new(&source.path, &format!("{before}{}{after}", self.text))
    }
}

/// Every edit to the code that predicts answers. Rules, scenarios and domains are left alone.
pub(super) fn all(source: &Source) -> Result<Vec<Edit>, BadInput> {
    let ast = syntax::parse(source)?;
    let mut editor = Editor { source, tokens: Tokens::of(source), edits: Vec::new() };
    for statement in predicting(ast.statement()) {
        walk(Visit::Stmt(statement), &mut |node| match node {
            Visit::Stmt(statement) => editor.statement(statement),
            Visit::Expr(expression) => editor.expression(expression),
        });
    }
    Ok(editor.edits)
}

fn names<'a>(node: Node<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    walk(node, &mut |node| {
        if let Visit::Expr(expression) = node
            && let ExprP::Identifier(name) = &expression.node
        {
            names.push(name.ident.as_str());
        }
    });
    names
}

/// The functions and constants that are reached from `start`, `guard`, `elapse`, the operations and
/// the views.
fn predicting(module: &AstStmt) -> Vec<&AstStmt> {
    let mut definitions: HashMap<&str, &AstStmt> = HashMap::new();
    let mut wanted = vec!["start", "guard", "elapse"];
    let mut top = vec![module];
    while let Some(statement) = top.pop() {
        match &statement.node {
            StmtP::Statements(all) => top.extend(all),
            StmtP::Def(def) => _ = definitions.insert(&def.name.ident, statement),
            StmtP::Assign(assign) => {
                assign.lhs.visit_lvalue(|name| _ = definitions.insert(&name.ident, statement))
            }
            _ => walk(Visit::Stmt(statement), &mut |node| {
                let Visit::Expr(expression) = node else { return };
                let function = match as_call(expression) {
                    Some(("operation", arguments)) => arguments.first().copied(),
                    Some(("view", arguments)) => arguments.get(1).copied(),
                    _ => None,
                };
                wanted
                    .extend(function.into_iter().flat_map(|function| names(Visit::Expr(function))));
            }),
        }
    }
    let mut reached = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        if let Some(definition) = definitions.get(name).filter(|_| reached.insert(name)) {
            wanted.extend(names(Visit::Stmt(definition)));
        }
    }
    let mut statements: Vec<_> = reached.into_iter().map(|name| definitions[name]).collect();
    statements.sort_by_key(|statement| statement.span.begin());
    statements
}

struct Editor<'s> {
    source: &'s Source,
    tokens: Tokens,
    edits: Vec<Edit>,
}

impl Editor<'_> {
    fn add(&mut self, span: Range<usize>, change: String, text: String) {
        self.edits.push(Edit { line: self.source.line_of(span.start), change, span, text });
    }

    fn swap(&mut self, span: Range<usize>, new: &str) {
        self.add(span.clone(), format!("{} to {new}", &self.source.text[span]), format!(" {new} "));
    }

    fn condition(&mut self, condition: &AstExpr) {
        // To fix a choice only picks one of the outcomes that the model allows.
        if matches!(as_call(condition), Some(("choose", _))) {
            return;
        }
        for constant in ["True", "False"] {
            self.add(
                self.tokens.whole(condition.span),
                format!("condition to {constant}"),
                format!(" {constant} "),
            );
        }
    }

    fn statement(&mut self, statement: &AstStmt) {
        let has_effect = match &statement.node {
            StmtP::If(condition, _) | StmtP::IfElse(condition, _) => {
                return self.condition(condition);
            }
            // Dropping the assignment of a local variable would only make the function throw.
            StmtP::Assign(assign) => {
                !matches!(assign.lhs.node, AssignTargetP::Identifier(_) | AssignTargetP::Tuple(_))
            }
            StmtP::Expression(expression) => !matches!(expression.node, ExprP::Literal(_)),
            StmtP::AssignModify(..) | StmtP::Break | StmtP::Continue => true,
            _ => false,
        };
        if has_effect {
            self.add(self.tokens.whole(statement.span), "drop".to_owned(), "pass".to_owned());
        }
    }

    fn expression(&mut self, expression: &AstExpr) {
        match &expression.node {
            ExprP::Op(left, operator, right) => {
                let new = match operator {
                    BinOp::Less => "<=",
                    BinOp::LessOrEqual => "<",
                    BinOp::Greater => ">=",
                    BinOp::GreaterOrEqual => ">",
                    BinOp::Equal => "!=",
                    BinOp::NotEqual => "==",
                    BinOp::In => "not in",
                    BinOp::NotIn => "in",
                    BinOp::And => "or",
                    BinOp::Or => "and",
                    BinOp::Add => "-",
                    BinOp::Subtract => "+",
                    _ => return,
                };
                self.swap(self.tokens.operator(left, right), new);
            }
            ExprP::Literal(AstLiteral::Int(literal)) => {
                let Ok(number) = literal.node.to_string().parse::<i128>() else { return };
                for new in [number + 1, number - 1] {
                    self.add(
                        range(expression.span),
                        format!("{number} to {new}"),
                        format!("({new})"),
                    );
                }
            }
            ExprP::If(parts) => self.condition(&parts.0),
            ExprP::ListComprehension(_, _, clauses) | ExprP::DictComprehension(_, _, clauses) => {
                for clause in clauses {
                    if let ClauseP::If(condition) = clause {
                        self.condition(condition);
                    }
                }
            }
            _ => {}
        }
    }
}
