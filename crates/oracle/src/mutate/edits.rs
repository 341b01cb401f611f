//! Lists the small changes that make mutants, by walking the model's syntax tree.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use blindgate_base::source::{BadInput, Source};
use starlark_syntax::syntax::ast::{
    AssignTargetP, AstExpr, AstLiteral, AstStmt, BinOp, ClauseP, ExprP, StmtP,
};
use starlark_syntax::syntax::uniplate::Visit;

use crate::model::syntax::{self, Tokens, as_call, range, walk};
use crate::model::{File, Files};

/// One change to the model's text, which makes one mutant.
pub(super) struct Edit {
    /// The line within its file.
    pub line: usize,
    /// The name of the change, such as `>= to >`, as the author writes it in `# equivalent(...)`.
    pub change: String,
    pub span: Range<usize>,
    pub text: String,
}

/// Every edit to the code that predicts answers, with its file. Rules, scenarios and domains are left
/// alone, and so is the library.
pub(super) fn all(files: &Files) -> Result<Vec<(&File, Edit)>, BadInput> {
    let files: Vec<_> = files.iter().filter(|it| !it.is_library()).collect();
    let modules =
        files.iter().map(|it| syntax::parse(&it.source)).collect::<Result<Vec<_>, _>>()?;
    let reached =
        predicting(modules.iter().flat_map(|it| syntax::top_level(it.statement())).collect());
    let mut edits = Vec::new();
    for (file, module) in files.into_iter().zip(&modules) {
        let mut editor =
            Editor { source: &file.source, tokens: Tokens::of(&file.source), edits: Vec::new() };
        for statement in reached.iter().filter(|it| {
            syntax::top_level(module.statement()).iter().any(|own| std::ptr::eq(*own, **it))
        }) {
            walk(Visit::Stmt(statement), &mut |node| match node {
                Visit::Stmt(statement) => editor.statement(statement),
                Visit::Expr(expression) => editor.expression(expression),
            });
        }
        edits.extend(editor.edits.into_iter().map(|it| (file, it)));
    }
    Ok(edits)
}

/// The functions and constants that are reached from `start`, `guard`, `elapse`, the operations and
/// the views.
fn predicting(top: Vec<&AstStmt>) -> Vec<&AstStmt> {
    let (mut definitions, mut aliases) = (HashMap::<&str, Vec<usize>>::new(), Vec::new());
    let mut wanted = vec!["start", "guard", "elapse"];
    for (index, statement) in top.iter().enumerate() {
        match &statement.node {
            StmtP::Def(def) => definitions.entry(&def.name.ident).or_default().push(index),
            StmtP::Assign(assign) => assign
                .lhs
                .visit_lvalue(|name| definitions.entry(&name.ident).or_default().push(index)),
            StmtP::Load(load) => aliases.extend(
                load.args.iter().map(|it| (it.local.ident.as_str(), it.their.node.as_str())),
            ),
            _ => walk(Visit::Stmt(statement), &mut |node| {
                let Visit::Expr(expression) = node else { return };
                let function = match as_call(expression) {
                    Some(("operation", arguments)) => arguments.first().copied(),
                    Some(("view", arguments)) => arguments.get(1).copied(),
                    _ => None,
                };
                wanted.extend(
                    function.into_iter().flat_map(|function| syntax::names(Visit::Expr(function))),
                );
            }),
        }
    }
    let mut reached = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        let theirs = aliases.iter().filter(|(local, _)| *local == name).map(|(_, their)| *their);
        for index in theirs.chain([name]).filter_map(|it| definitions.get(it)).flatten() {
            if reached.insert(*index) {
                wanted.extend(syntax::names(Visit::Stmt(top[*index])));
            }
        }
    }
    reached.into_iter().map(|index| top[index]).collect()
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
