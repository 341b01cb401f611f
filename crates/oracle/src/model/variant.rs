//! Makes variants of a model, each with one change to its text, as mutation testing needs them.
//!
//! To load the whole model anew for each would take time in the square of its size. So where a change
//! lies in a function of `model.star`, only that function and those that call it are compiled again.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::Contract;
use itertools::Itertools;
use starlark::environment::Module;
use starlark::values::OwnedFrozenValue;
use starlark_syntax::syntax::ast::{AstExpr, AstStmt, ExprP, StmtP};
use starlark_syntax::syntax::uniplate::Visit;

use super::declare::GLOBALS;
use super::session::Budget;
use super::syntax::{Contents, as_call, range};
use super::{File, Function, MAIN, Model, syntax};

/// A statement at the top level of `model.star`.
struct Statement {
    span: Range<usize>,
    /// The name of the function, if the statement is a `def`.
    defines: Option<String>,
    uses: BTreeSet<String>,
}

/// The maker of one model's variants.
pub struct Variants<'m> {
    model: &'m Model,
    contract: &'m Contract,
    statements: Vec<Statement>,
    /// For each name, the statements that use it.
    users: HashMap<String, Vec<usize>>,
    /// For each name, what the gate calls the function of that name as.
    roles: HashMap<String, Vec<Function>>,
    variant: Model,
}

/// Whether the statement only hands functions to the gate by their names.
fn only_declares(statement: &AstStmt) -> bool {
    let StmtP::Expression(expression) = &statement.node else { return false };
    let is_named = |argument: Option<&&AstExpr>| {
        argument.is_some_and(|it| matches!(it.node, ExprP::Identifier(_)))
    };
    match as_call(expression) {
        Some(("operation", arguments)) => is_named(arguments.first()),
        Some(("view", arguments)) => is_named(arguments.get(1)),
        other => matches!(other, Some(("scenario" | "relation" | "invariant", _))),
    }
}

impl<'m> Variants<'m> {
    pub fn of(model: &'m Model, contract: &'m Contract) -> Result<Self, BadInput> {
        let (source, ast) = (model.files.main(), syntax::parse(model.files.main())?);
        let statement = |it: &AstStmt| {
            // The span leaves out a parenthesis at the end, so the statement is taken to its line's end.
            let Range { start, end } = range(it.span);
            let rest = if source.text[..end].ends_with('\n') {
                0
            } else {
                source.text[end..].find('\n').unwrap_or(source.text.len() - end)
            };
            Statement {
                span: start..end + rest,
                defines: if let StmtP::Def(def) = &it.node {
                    Some(def.name.ident.clone())
                } else {
                    None
                },
                uses: syntax::names(Visit::Stmt(it)).into_iter().map(str::to_owned).collect(),
            }
        };
        let statements = syntax::top_level(ast.statement())
            .into_iter()
            .filter(|it| !only_declares(it))
            .map(statement)
            .collect_vec();
        let uses = statements
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.uses.iter().map(move |name| (name.clone(), index)));
        let by_identity = model
            .functions
            .iter()
            .map(|(role, it)| (it.value().identity(), role.clone()))
            .into_group_map();
        let roles = |name: &String| {
            let function = model.module.get_any_visibility(name).ok()?.0;
            let roles =
                by_identity.iter().find(|(own, _)| **own == function.value().identity())?.1.clone();
            Some((name.clone(), roles))
        };
        let roles = statements.iter().filter_map(|it| roles(it.defines.as_ref()?)).collect();
        Ok(Self {
            model,
            contract,
            users: uses.into_group_map(),
            roles,
            statements,
            variant: model.clone(),
        })
    }

    /// The model with `text` in the place of `span` in the file `name`. Also returns the functions that
    /// differ, if it is known that the others do not.
    pub fn with(
        &mut self,
        name: &str,
        span: &Range<usize>,
        text: &str,
    ) -> Result<(Cow<'_, Model>, Option<Vec<Function>>), BadInput> {
        let Some(overrides) = (name == MAIN).then(|| self.recompiled(span, text)).flatten() else {
            let read = |wanted: &str| {
                let source = self
                    .model
                    .files
                    .iter()
                    .find(|it| it.name == wanted)
                    .map_or(self.model.files.main(), |it| &it.source);
                let mut changed = source.text.to_string();
                if wanted == name {
                    changed.replace_range(span.clone(), text);
                }
                Ok(Source::new(&source.path, &changed))
            };
            return Ok((Cow::Owned(Model::load_with(&read(MAIN)?, self.contract, &read)?), None));
        };
        let changed = overrides.keys().cloned().collect_vec();
        self.variant.overrides = overrides;
        self.variant.start = match changed.contains(&Function::Start) {
            true => self.variant.visit(&self.model.start, |session| session.start())?.0,
            false => self.model.start.clone(),
        };
        Ok((Cow::Borrowed(&self.variant), Some(changed)))
    }

    /// The gate's functions that the change reaches. None if it reaches anything but functions.
    fn recompiled(
        &self,
        span: &Range<usize>,
        text: &str,
    ) -> Option<HashMap<Function, OwnedFrozenValue>> {
        let changed =
            self.statements.partition_point(|it| it.span.start <= span.start).checked_sub(1)?;
        let (mut reached, mut next) = (BTreeSet::from([changed]), vec![changed]);
        while let Some(index) = next.pop() {
            let users =
                self.users.get(self.statements[index].defines.as_ref()?).into_iter().flatten();
            next.extend(users.filter(|it| reached.insert(**it)));
        }
        let whole = &self.model.files.main().text;
        let piece = |index: &usize| match &self.statements[*index].span {
            own if *index == changed => Some(format!(
                "{}{text}{}",
                &whole[own.start..span.start],
                whole.get(span.end..own.end)?
            )),
            own => Some(whole[own.clone()].to_owned()),
        };
        let source =
            Source::new(MAIN, &reached.iter().map(piece).collect::<Option<Vec<_>>>()?.join("\n"));
        let file = File { name: MAIN.to_owned(), source, offset: 0 };
        let ast =
            syntax::instrument(&file, &self.contract.claims, &mut Contents::default()).ok()?;
        let reached = reached.iter().map(|index| &self.statements[*index]);
        let frozen = Module::with_temp_heap(|module| {
            for name in reached.clone().flat_map(|it| &it.uses) {
                if let Ok((value, _)) = self.model.module.get_any_visibility(name) {
                    module.set(name, module.heap().access_owned_frozen_value(&value));
                }
            }
            let budget = Budget::default();
            budget.evaluator(&module).eval_module(ast, &GLOBALS).ok()?;
            module.freeze().ok()
        })?;
        let mut overrides = HashMap::new();
        for name in reached.filter_map(|it| it.defines.as_ref()) {
            let function = frozen.get_any_visibility(name).ok()?.0;
            overrides.extend(
                self.roles
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(|role| (role.clone(), function.clone())),
            );
        }
        Some(overrides)
    }
}
