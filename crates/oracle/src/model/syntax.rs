//! Parses the model's text, and rewrites it so that the planner can watch it run.
//!
//! Every `expect` gets its number, every condition becomes a call that reports how it came
//! out, and each top-level statement reports its line. Lines stay where they are, so errors still
//! point into the author's file.

use std::collections::BTreeSet;
use std::ops::Range;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::Claims;
use blindgate_contract::symbol::Symbol;
use starlark::codemap::{CodeMap, Span};
use starlark::syntax::{AstModule, Dialect};
use starlark_syntax::lexer::{Lexer, Token};
use starlark_syntax::syntax::ast::{
    AstExpr, AstLiteral, AstNoPayload, AstStmt, BinOp, ExprP, StmtP,
};
use starlark_syntax::syntax::uniplate::Visit;

use super::Site;
use super::files::File;
use super::purity::Pure;

/// A statement or an expression of the syntax tree.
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

/// How deep the syntax tree may be. Each level takes room on the stack.
const MAX_DEPTH: usize = 500;

/// What the text of a model's files holds.
#[derive(Default)]
pub(super) struct Contents {
    pub sites: Vec<Site>,
    /// Every integer literal.
    pub integers: BTreeSet<i64>,
    /// Those that are no status, and so may be a limit in a rule.
    pub thresholds: BTreeSet<i64>,
    /// Each call of `id_of`: its line, and the caller's name if that is written out.
    pub caller_ids: Vec<(usize, Option<String>)>,
    /// Whether the model has a function of its own by that name.
    pub has_own_id_of: bool,
    expressions: usize,
}

pub(super) const REMEDY: &str =
    "correct the model; docs/model.md says what it may use, and how Starlark differs from Python";

pub fn parse(source: &Source) -> Result<AstModule, BadInput> {
    Tokens::of(source).check(source)?;
    parse_text(source, "", source.text.to_string())
}

fn dialect() -> Dialect {
    Dialect { enable_top_level_stmt: true, ..Dialect::Standard }
}

fn parse_text(source: &Source, name: &str, text: String) -> Result<AstModule, BadInput> {
    AstModule::parse(name, text, &dialect()).map_err(|error| {
        let line = error.span().map_or(1, |span| span.resolve_span().begin.line + 1);
        source.error(line, error.without_diagnostic(), REMEDY)
    })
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

/// The file's tokens, which serve to mend the spans of the syntax tree.
///
/// A span leaves out the parentheses around an operand, even if half of a pair then stays inside
/// it: the span of `(a) < b` covers `a) < b`.
pub struct Tokens(Vec<(Range<usize>, Token)>);

impl Tokens {
    pub fn of(source: &Source) -> Self {
        let lexer = Lexer::new(
            &source.text,
            &dialect(),
            CodeMap::new(String::new(), source.text.to_string()),
        );
        let tokens =
            lexer.map_while(Result::ok).filter(|(_, token, _)| !matches!(token, Token::Comment(_)));
        Self(tokens.map(|(start, token, end)| (start..end, token)).collect())
    }

    /// Refuses what the parser must not see, since it would overflow the stack. Also refuses a string
    /// that the gate would take for an id.
    fn check(&self, source: &Source) -> Result<(), BadInput> {
        // For each open bracket or block: the `elif`s of its latest `if`, and the tokens since its
        // latest comma or line. Each of those may be one more level of the tree.
        let (mut outer, mut elifs, mut tokens, mut depth) = (Vec::new(), 0, 0, 0);
        let mut begins_statement = true;
        for (span, token) in &self.0 {
            match token {
                Token::OpeningRound
                | Token::OpeningSquare
                | Token::OpeningCurly
                | Token::Indent => {
                    outer.push((elifs, tokens + 1));
                    depth += elifs + tokens + 1;
                    (elifs, tokens) = (0, 0);
                }
                Token::ClosingRound
                | Token::ClosingSquare
                | Token::ClosingCurly
                | Token::Dedent => {
                    (elifs, tokens) = outer.pop().unwrap_or_default();
                    depth -= elifs + tokens;
                }
                Token::Comma | Token::Newline => tokens = 0,
                Token::If if begins_statement => elifs = 0,
                Token::Elif => elifs += 1,
                Token::String(text) if Symbol::is_spelling(text) => {
                    let remedy = "use `fresh` or `made` for an id. If you mean this literal text, write `text(\"<\", ...)` in two parts";
                    let problem = format!("the gate would take {text:?} for an id");
                    return Err(source.error(source.line_of(span.start), problem, remedy));
                }
                _ => tokens += 1,
            }
            begins_statement = matches!(token, Token::Newline | Token::Indent | Token::Dedent);
            if depth + elifs + tokens > MAX_DEPTH {
                let problem = format!("this is nested or chained more than {MAX_DEPTH} deep");
                return Err(source.error(
                    source.line_of(span.start),
                    problem,
                    "split it up, or use a dict or a loop",
                ));
            }
        }
        Ok(())
    }

    fn first_from(&self, offset: usize) -> usize {
        self.0.partition_point(|(span, _)| span.start < offset)
    }

    /// `span`, widened until its parentheses pair up.
    pub fn whole(&self, span: Span) -> Range<usize> {
        let Range { mut start, mut end } = range(span);
        let (first, after) = (self.first_from(start), self.first_from(end));
        let (mut unopened, mut unclosed) = (0, 0);
        for (_, token) in &self.0[first..after] {
            match token {
                Token::OpeningRound => unclosed += 1,
                Token::ClosingRound if unclosed == 0 => unopened += 1,
                Token::ClosingRound => unclosed -= 1,
                _ => {}
            }
        }
        let openers =
            self.0[..first].iter().rev().filter(|(_, token)| *token == Token::OpeningRound);
        let closers = self.0[after..].iter().filter(|(_, token)| *token == Token::ClosingRound);
        openers.take(unopened).for_each(|(span, _)| start = span.start);
        closers.take(unclosed).for_each(|(span, _)| end = span.end);
        start..end
    }

    fn begins_statement(&self, offset: usize) -> bool {
        self.0[..self.first_from(offset)]
            .last()
            .is_none_or(|(_, token)| matches!(token, Token::Newline | Token::Dedent))
    }

    /// Where the operator stands between two operands.
    pub fn operator(&self, left: &AstExpr, right: &AstExpr) -> Range<usize> {
        let gap = &self.0
            [self.first_from(range(left.span).end)..self.first_from(range(right.span).start)];
        let own = gap.iter().filter(|(_, token)| {
            !matches!(token, Token::OpeningRound | Token::ClosingRound | Token::Comma)
        });
        own.map(|(span, _)| span.clone())
            .reduce(|first, last| first.start..last.end)
            .unwrap_or_default()
    }
}

/// Rewrites a file as the module's comment says. Each `expect` must name one of `claims`.
/// What it holds is added to `contents`.
pub(super) fn instrument(
    file: &File,
    claims: &Claims,
    contents: &mut Contents,
) -> Result<AstModule, BadInput> {
    let (source, ast) = (&file.source, parse(&file.source)?);
    let pure = Pure::of(ast.statement());
    let (text, tokens) = (&*source.text, Tokens::of(source));
    let mut expressions = Vec::new();
    walk(Visit::Stmt(ast.statement()), &mut |node| match node {
        Visit::Expr(expression) => expressions.push(*expression),
        Visit::Stmt(statement) => {
            contents.has_own_id_of |=
                matches!(&statement.node, StmtP::Def(it) if it.name.ident == "id_of")
        }
    });
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for statement in top_level(ast.statement()) {
        if matches!(statement.node, StmtP::Assign(_) | StmtP::Expression(_)) {
            let start = tokens.whole(statement.span).start;
            // Only where it begins its line: elsewhere a parenthesis may stand before it.
            if tokens.begins_statement(start) {
                edits.push((
                    start..start,
                    format!("_line({}); ", file.offset + source.line_of(start)),
                ));
            }
        }
    }
    let (sites, mut statuses) = (&mut contents.sites, 0..0);
    let first = contents.expressions;
    contents.expressions += expressions.len();
    for (number, expression) in (first..).zip(expressions) {
        let span = tokens.whole(expression.span);
        match (&expression.node, as_call(expression)) {
            (_, Some(("id_of", arguments))) => {
                let name = arguments.first().and_then(|it| match &it.node {
                    ExprP::Literal(AstLiteral::String(name)) => Some(name.node.clone()),
                    _ => None,
                });
                contents.caller_ids.push((file.offset + source.line_of(span.start), name));
            }
            (_, Some(("expect", arguments))) => {
                let line = source.line_of(span.start);
                let Some(ExprP::Literal(AstLiteral::String(claim))) =
                    arguments.first().map(|a| &a.node)
                else {
                    let remedy =
                        "write its id in quotes, so that every branch can be listed before a run";
                    return Err(source.error(line, "`expect` takes a claim first", remedy));
                };
                let claim = claims
                    .named(claim)
                    .map_err(|(problem, remedy)| source.error(line, problem, remedy))?;
                edits.push((range(arguments[0].span), sites.len().to_string()));
                sites.push(Site { claim, line: file.offset + line });
                statuses = arguments.get(1).map_or(0..0, |it| range(it.span));
            }
            (ExprP::Op(left, operator @ (BinOp::And | BinOp::Or), right), _)
                if pure.allows(Visit::Expr(right)) =>
            {
                let is_or = if *operator == BinOp::Or { "True" } else { "False" };
                edits.push((span.start..span.start, format!(" _either({number}, {is_or}, (")));
                edits.push((tokens.operator(left, right), "), lambda: (".to_owned()));
                edits.push((span.end..span.end, "))".to_owned()));
            }
            (ExprP::Op(left, comparison, right), _) => {
                if let Some(code) = COMPARISONS.iter().position(|known| known == comparison) {
                    edits.push((span.start..span.start, format!(" _compare({number}, {code}, ")));
                    edits.push((tokens.operator(left, right), ",".to_owned()));
                    edits.push((span.end..span.end, ")".to_owned()));
                }
            }
            (ExprP::Literal(AstLiteral::Int(literal)), _) if !file.is_library() => {
                let number = literal.node.to_string().parse::<i64>().ok();
                contents.integers.extend(number);
                contents.thresholds.extend(number.filter(|_| !statuses.contains(&span.start)));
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
    parse_text(source, &file.name, rewritten)
}

/// The statements at the top level of a file.
pub fn top_level(module: &AstStmt) -> Vec<&AstStmt> {
    match &module.node {
        StmtP::Statements(all) => all.iter().flat_map(top_level).collect(),
        _ => vec![module],
    }
}

/// Every name that is used in `node`.
pub fn names<'a>(node: Node<'a>) -> Vec<&'a str> {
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
