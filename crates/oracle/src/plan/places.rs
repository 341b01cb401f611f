//! Lists the places in a call's arguments, at any depth, each with its schema and its domain.

use blindgate_contract::call::Call;
use blindgate_contract::term::{Fields, Term, pointer};
use blindgate_contract::{Input, Operation, Shape};

use crate::model::{Domain, Model};

/// One value in a request, which may be a list or an object.
pub(super) struct Place<'a> {
    pub input: &'a Input,
    /// The steps from the input to the value.
    pub path: Vec<String>,
    pub value: &'a Term,
    pub shape: Shape,
    /// Whether it is a field that its object must have.
    pub required: bool,
}

impl Place<'_> {
    /// The place as a `RequestEdit` names it, such as `order/lines/0`.
    pub fn name(&self) -> String {
        self.path.iter().fold(self.input.own_key.clone(), |at, step| pointer(&at, step))
    }

    /// Whether it is in no list, or in the last item of each. The items of a list are alike.
    pub fn is_in_last_items(&self, arguments: &Fields) -> bool {
        let mut value = self.input.argument(arguments);
        self.path.iter().all(|step| {
            let parts = value.map(Term::parts).unwrap_or_default();
            let is_last = !matches!(value, Some(Term::List(_)))
                || parts.last().is_some_and(|(own, _)| own == step);
            value = parts.into_iter().find(|(own, _)| own == step).map(|(_, it)| it);
            is_last
        })
    }

    fn key(&self, call: &Call) -> &str {
        if call.arguments.get(&self.input.own_key).is_some() {
            &self.input.own_key
        } else {
            &self.input.key
        }
    }

    /// `call` with `new` in this place.
    pub fn put(&self, call: &Call, new: &Term) -> Call {
        let key = self.key(call);
        Call {
            arguments: call
                .arguments
                .with(key, call.arguments.get(key).map(|it| it.with_at(&self.path, new))),
            ..call.clone()
        }
    }

    /// The domain that this value was drawn from, by itself or within a larger value.
    pub fn domain<'m>(&self, model: &'m Model, call: &Call) -> Option<&'m Domain> {
        let key = self.key(call);
        let (mut domain, mut value) =
            (model.operations.get(&call.operation)?.domain(key)?, call.arguments.get(key)?);
        for step in &self.path {
            let Some(tree) = domain.tree_of(value) else { break };
            (domain, value) =
                (tree.child(step)?, value.parts().into_iter().find(|(own, _)| own == step)?.1);
        }
        Some(domain)
    }
}

/// Every place in `arguments` that has one schema, parents first.
pub(super) fn of<'a>(operation: &'a Operation, arguments: &'a Fields) -> Vec<Place<'a>> {
    let top = |input: &'a Input| {
        Some(Place {
            input,
            path: Vec::new(),
            value: input.argument(arguments)?,
            shape: input.shape.clone(),
            required: input.required,
        })
    };
    let (mut all, mut next): (Vec<_>, _) = (operation.inputs.iter().filter_map(top).collect(), 0);
    while let Some(parent) = all.get(next) {
        let fields = if let Term::Object(_) = parent.value {
            parent.shape.without_null().fields()
        } else {
            Vec::new()
        };
        let child = |(step, value): (String, &'a Term)| {
            Some(Place {
                input: parent.input,
                value,
                shape: parent.shape.child(&step)?,
                required: fields.iter().any(|(name, _, required)| *required && *name == step),
                path: [&parent.path[..], &[step]].concat(),
            })
        };
        let children: Vec<_> = parent.value.parts().into_iter().filter_map(child).collect();
        all.extend(children);
        next += 1;
    }
    all
}
