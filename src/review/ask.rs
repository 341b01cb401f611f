//! This module sends the review's prompt to a command, or to an OpenAI-compatible endpoint.

use std::process::Command;
use std::time::Duration;

use blindgate_base::text::clip;
use blindgate_contract::{Claim, schemas};
use blindgate_driver::launch;
use blindgate_oracle::verifier::Reviewer;
use reqwest::Url;
use serde_json::{Value, json};

use super::Prompt;

const MAX_REPLY: usize = 1 << 20;
const TRIES: u64 = 3;

/// The reviewer's raw answer, before it is parsed.
pub struct Reply {
    pub text: String,
    /// The cost, from the endpoint's token counts and the configured price.
    pub cost: Option<f64>,
}

pub async fn ask(
    reviewer: &Reviewer,
    prompt: &Prompt,
    requirements: &[&Claim],
    key: Option<&str>,
) -> Result<Reply, String> {
    let limit = reviewer.time_limit();
    let reply = match &reviewer.command {
        Some(script) => command(script, prompt, key, limit).await,
        None => tokio::time::timeout(limit, endpoint(reviewer, prompt, requirements, key))
            .await
            .unwrap_or_else(|_| Err(format!("the endpoint did not answer within {limit:?}"))),
    };
    // An error may quote the API key, and the ledger would keep it for ever, so redact it.
    reply.map_err(|why| key.map_or(why.clone(), |key| why.replace(key, "***")))
}

/// Runs the reviewer's command with the prompt on its standard input. It runs in a fresh folder, so
/// that an agent finds no file of the verifier or the builder there.
async fn command(
    script: &str,
    prompt: &Prompt,
    key: Option<&str>,
    limit: Duration,
) -> Result<Reply, String> {
    let folder = tempfile::tempdir().and_then(|folder| {
        std::fs::write(folder.path().join("prompt"), prompt.text()).map(|()| folder)
    });
    let folder = folder.map_err(|error| format!("cannot write the prompt: {error}"))?;
    let inherited = |name| Some((name, std::env::var_os(name)?));
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"exec sh -c "$1" <prompt"#, "sh", script]).current_dir(folder.path());
    shell.env_clear().envs(["PATH", "HOME"].into_iter().filter_map(inherited));
    shell.envs(key.map(|key| ("BLINDGATE_REVIEW_KEY", key)));
    let finished = launch::run(shell, limit).await.map_err(|error| error.to_string())?;
    match finished.ending.succeeded() {
        true => Ok(Reply { text: finished.stdout, cost: None }),
        false => Err(format!("the command {}:\n{}", finished.ending, finished.stderr)),
    }
}

/// The answer's schema, in the narrower form that endpoints can enforce.
fn strict_schema(requirements: &[&Claim]) -> Result<Value, String> {
    let whole = schemas::REVIEW_ANSWER.value().map_err(|error| error.to_string())?;
    let mut findings = whole["properties"]["findings"].clone();
    let ids: Vec<_> = requirements.iter().map(|claim| &claim.id).collect();
    findings["items"]["properties"]["claim"]["enum"] = json!(ids);
    (findings["minItems"], findings["maxItems"]) = (json!(ids.len()), json!(ids.len()));
    Ok(
        json!({"type": "object", "additionalProperties": false, "required": ["findings"], "properties": {"findings": findings}}),
    )
}

async fn endpoint(
    reviewer: &Reviewer,
    prompt: &Prompt,
    requirements: &[&Claim],
    key: Option<&str>,
) -> Result<Reply, String> {
    let base = reviewer.endpoint.as_deref().unwrap_or_default().trim_end_matches('/');
    let url = format!("{base}/chat/completions");
    let url = match key {
        Some(_) => blindgate_web::confidential_url("the endpoint", &url)?,
        None => Url::parse(&url).map_err(|error| format!("the endpoint is no URL: {error}"))?,
    };
    let mut body = json!({
        "model": reviewer.model,
        "messages": [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "review", "strict": true, "schema": strict_schema(requirements)?},
        },
    });
    let (client, mut why) = (blindgate_web::client(&url)?, String::new());
    for attempt in 1..=TRIES {
        let mut request = client.post(url.clone()).timeout(reviewer.time_limit() * 2).json(&body);
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let mut pause = attempt;
        match exchange(request).await {
            Ok((200, _, text)) => return Ok(reply(reviewer, &text)),
            Ok((status, asked, text)) => {
                why = format!("the endpoint answered {status}: {}", clip(&text, 1000));
                // Some endpoints refuse a schema, or a part of one. The prompt asks for the same form.
                if matches!(status, 400 | 422)
                    && body.as_object_mut().and_then(|it| it.remove("response_format")).is_some()
                {
                    continue;
                }
                if !matches!(status, 408 | 429 | 500..) {
                    break;
                }
                pause = asked.unwrap_or(pause);
            }
            Err(error) => why = format!("the endpoint gave no answer: {}", error.without_url()),
        }
        if attempt < TRIES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
    }
    Err(why)
}

/// Sends the request. Returns the status, the seconds of `Retry-After`, and the start of the body.
async fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<(u16, Option<u64>, String)> {
    let (mut response, mut bytes) = (request.send().await?, Vec::new());
    let wait = response.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
    while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() < MAX_REPLY) {
        bytes.extend(chunk);
    }
    Ok((response.status().as_u16(), wait, String::from_utf8_lossy(&bytes).into_owned()))
}

fn reply(reviewer: &Reviewer, body: &str) -> Reply {
    let answer: Value = serde_json::from_str(body).unwrap_or_default();
    let millions = |kind: &str| Some(answer["usage"][kind].as_u64()? as f64 / 1e6);
    let cost = reviewer.price.as_ref().and_then(|price| {
        Some(
            millions("prompt_tokens")? * price.input
                + millions("completion_tokens")? * price.output,
        )
    });
    let text = answer["choices"][0]["message"]["content"].as_str();
    Reply { text: text.map_or_else(|| format!("no message in {body}"), str::to_owned), cost }
}
