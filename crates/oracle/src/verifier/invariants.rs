//! Reads `invariants.sql`, whose queries return the rows that break a rule.

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::{ClaimId, Contract};

/// One query of `invariants.sql`, with the claim and the rule from the comment above it.
#[derive(Debug)]
pub struct SqlInvariant {
    pub claim: ClaimId,
    pub rule: String,
    pub query: String,
    pub line: usize,
}

/// Parses a heading, `-- CLAIM: rule`. A comment such as `-- Note: ...` is no heading, unless
/// `NOTE` is a claim.
fn heading<'a>(line: &'a str, contract: &Contract) -> Option<(String, &'a str)> {
    let (name, rule) = line.trim().strip_prefix("--")?.split_once(':')?;
    let (name, id) = (name.trim(), name.trim().to_uppercase());
    let is_id = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    (is_id && (name == id || contract.claims.named(&id).is_ok())).then(|| (id, rule.trim()))
}

pub(super) fn parse(source: &Source, contract: &Contract) -> Result<Vec<SqlInvariant>, BadInput> {
    let remedy = "start each query with a line `-- CLAIM: the rule in words`, and end it with `;`";
    let mut invariants: Vec<SqlInvariant> = Vec::new();
    let mut open = false;
    for (line, text) in (1..).zip(source.text.lines()) {
        if let Some((name, rule)) = heading(text, contract) {
            let claim = contract.claims.named(&name).map_err(|(p, r)| source.error(line, p, r))?;
            if rule.is_empty() {
                return Err(source.error(line, "the rule is missing", remedy));
            }
            invariants.push(SqlInvariant {
                claim,
                rule: rule.to_owned(),
                query: String::new(),
                line,
            });
            open = true;
            continue;
        }
        let code = without_comment(text).trim_end();
        match invariants.last_mut().filter(|_| open) {
            _ if code.is_empty() => {}
            Some(invariant) => {
                open = !code.ends_with(';');
                invariant.query.push_str(code.trim_end_matches(';'));
                invariant.query.push('\n');
            }
            None => return Err(source.error(line, "this query names no claim", remedy)),
        }
    }
    match (invariants.iter().find(|invariant| invariant.query.is_empty()), invariants.first()) {
        (Some(empty), _) => Err(source.error(empty.line, "this rule has no query", remedy)),
        (_, Some(first)) if contract.deployment.views().next().is_none() => {
            let remedy = "list them under `database` in deployment.yaml";
            Err(source.error(first.line, "the contract has no views to query", remedy))
        }
        _ => Ok(invariants),
    }
}

fn without_comment(line: &str) -> &str {
    let outside_quotes = |at: &usize| line[..*at].matches('\'').count().is_multiple_of(2);
    &line[..line.match_indices("--").map(|(at, _)| at).find(outside_quotes).unwrap_or(line.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verifier::example;

    fn parse(text: &str) -> Result<Vec<SqlInvariant>, BadInput> {
        super::parse(&Source::new("invariants.sql", text), &example("seatrace").contract)
    }

    #[test]
    fn comments_are_dropped_and_quoted_dashes_kept() {
        let all = parse("-- Note: a remark\n--boot: a rule\nSELECT '--' -- why\nFROM t; -- done\n")
            .unwrap();
        assert_eq!((all.len(), all[0].claim.as_ref(), all[0].rule.as_str()), (1, "BOOT", "a rule"));
        assert_eq!(all[0].query, "SELECT '--'\nFROM t\n");
    }

    #[test]
    fn no_query_is_silently_left_out() {
        let orphan = parse("-- BOOT: a\nSELECT 1;\nSELECT 2;").unwrap_err();
        assert_eq!(orphan.to_string(), "invariants.sql:3: this query names no claim");
        assert_eq!(parse("-- BOOTS: a\nSELECT 1;").unwrap_err().remedy, "did you mean `BOOT`?");
    }

    #[test]
    fn fuzz_causes_no_panic() {
        let contract = crate::verifier::example("seatrace").contract;
        let good = "-- NO-NEG-BALANCE: it's so\nSELECT ';' FROM a; -- x\n\n-- BOOT: b\nSELECT 1;\n";
        blindgate_testkit::fuzz::survives(good, |text| {
            super::parse(&Source::new("a", text), &contract).is_ok()
        });
    }
}
