//! The model's text: what can be read off it, and the rewriting that lets the planner watch it.
//!
//! Every `expect` gets its number, and every comparison becomes a call that reports how near its
//! sides were. Lines stay where they are, so errors still point into the author's file.

use std::collections::BTreeSet;
use std::ops::Range;

use starlark::codemap::Span;
use starlark::syntax::{AstModule, Dialect};
use starlark_syntax::syntax::ast::{AstExpr, AstLiteral, AstNoPayload, BinOp, ExprP};
use starlark_syntax::syntax::uniplate::Visit;

use super::Site;
use crate::contract::Claims;
use crate::source::{BadInput, Source};

pub type Node<'a> = Visit<'a, AstNoPayload>;

/// The comparisons, as `_compare` numbers them.
pub(super) const COMPARISONS: [BinOp; 8] = [
    BinOp::Equal,
    BinOp::NotEqual,
    BinOp::Less,
    BinOp::LessOrEqual,
    BinOp::Greater,
    BinOp::GreaterOrEqual,
    BinOp::In,
    BinOp::NotIn,
];

pub(super) struct Instrumented {
    pub ast: AstModule,
    pub sites: Vec<Site>,
    pub integers: BTreeSet<i64>,
}

pub fn parse(source: &Source) -> Result<AstModule, BadInput> {
    parse_text(source, source.text.to_string())
}

fn parse_text(source: &Source, text: String) -> Result<AstModule, BadInput> {
    let dialect = Dialect { enable_load: false, enable_top_level_stmt: true, ..Dialect::Standard };
    AstModule::parse("model.star", text, &dialect).map_err(|error| blame(source, &error, 1))
}

/// An error of the interpreter at its line, or at `fallback` when it names none.
pub(super) fn blame(source: &Source, error: &starlark::Error, fallback: usize) -> BadInput {
    let line = error.span().map_or(fallback, |span| span.resolve_span().begin.line + 1);
    let remedy = "correct the model; docs/model.md says what it may use, and how Starlark differs from Python";
    source.error(line, error.without_diagnostic(), remedy)
}

pub fn range(span: Span) -> Range<usize> {
    span.begin().get() as usize..span.end().get() as usize
}

/// Calls `see` for `node` and all below it, parents first.
pub fn walk<'a>(node: Node<'a>, see: &mut impl FnMut(&Node<'a>)) {
    see(&node);
    node.visit_children(|child| walk(child, see));
}

/// The name of the function that `expression` calls, and the arguments.
pub fn as_call(expression: &AstExpr) -> Option<(&str, Vec<&AstExpr>)> {
    let ExprP::Call(function, arguments) = &expression.node else { return None };
    let ExprP::Identifier(name) = &function.node else { return None };
    Some((&name.ident, arguments.args.iter().map(|argument| argument.expr()).collect()))
}

/// Where the operator stands between two operands. Their spans leave out their parentheses.
pub fn operator(text: &str, left: &AstExpr, right: &AstExpr) -> Range<usize> {
    let gap = range(left.span).end..range(right.span).start;
    let mut in_comment = false;
    let mut own = text[gap.clone()].char_indices().filter(|(_, character)| {
        in_comment = (in_comment || *character == '#') && *character != '\n';
        !in_comment && !character.is_whitespace() && !"()\\,".contains(*character)
    });
    let first = own.next().map_or(0, |(at, _)| at);
    gap.start + first..gap.start + own.last().map_or(first, |(at, _)| at) + 1
}

pub(super) fn instrument(source: &Source, claims: &Claims) -> Result<Instrumented, BadInput> {
    let ast = parse(source)?;
    let text = &*source.text;
    let mut expressions = Vec::new();
    walk(Visit::Stmt(ast.statement()), &mut |node| {
        if let Visit::Expr(expression) = node {
            expressions.push(*expression);
        }
    });
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut sites = Vec::new();
    let mut integers = BTreeSet::new();
    for (number, expression) in expressions.into_iter().enumerate() {
        let span = range(expression.span);
        match (&expression.node, as_call(expression)) {
            (_, Some(("expect", arguments))) => {
                let line = source.line_of(span.start);
                let Some(ExprP::Literal(AstLiteral::String(claim))) = arguments.first().map(|a| &a.node) else {
                    let remedy = "write its id in quotes, so that every branch can be listed before a run";
                    return Err(source.error(line, "`expect` takes a claim first", remedy));
                };
                let claim = claims.named(claim).map_err(|(problem, remedy)| source.error(line, problem, remedy))?;
                edits.push((range(arguments[0].span), sites.len().to_string()));
                sites.push(Site { claim, line });
            }
            (ExprP::Op(left, comparison, right), _) => {
                if let Some(code) = COMPARISONS.iter().position(|known| known == comparison) {
                    edits.push((span.start..span.start, format!(" _compare({number}, {code}, ")));
                    edits.push((operator(text, left, right), ",".to_owned()));
                    edits.push((span.end..span.end, ")".to_owned()));
                }
            }
            (ExprP::Literal(AstLiteral::Int(literal)), _) => {
                integers.extend(literal.node.to_string().parse::<i64>());
            }
            _ => {}
        }
    }
    // A stable sort, so that an outer comparison opens before an inner one at the same place.
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut rewritten = String::new();
    let mut done = 0;
    for (span, replacement) in edits {
        // The space that would start a line would also change its indentation.
        let before = &text[done..span.start];
        let glued = before.ends_with(|c: char| c.is_alphanumeric());
        rewritten.push_str(before);
        rewritten.push_str(if glued { &replacement } else { replacement.trim_start() });
        done = span.end;
    }
    rewritten.push_str(&text[done..]);
    Ok(Instrumented { ast: parse_text(source, rewritten)?, sites, integers })
}
