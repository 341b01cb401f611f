//! Waits for an app's setup to finish, and for every process of it to report healthy.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::history::Reply;
use tokio::time::Instant;

use super::{Client, PAUSE, Wire};
use crate::app::Request;
use crate::timeout::within;

/// To ask for exits is slow under Compose, so it is done only this often.
const EXIT_CHECK: Duration = Duration::from_secs(1);

/// Returns what went wrong, if not every process reports healthy in the contract's time.
pub(super) async fn wait(client: &Client<'_>) -> Result<Option<String>, Halt> {
    let deployment = &client.contract.deployment;
    let healthy = if deployment.health.is_some() { 200..300 } else { 200..500 };
    let mut latest = String::new();
    client.app.forget_connections();
    let all = async {
        let mut checked = Instant::now();
        while let Some(name) = unfinished_setup(client).await? {
            latest = format!("{name} has not finished");
            if let Some(exits) = client.exits().await? {
                return Ok(Some(exits));
            }
            tokio::time::sleep(10 * PAUSE).await;
        }
        for (process, name) in deployment.services.keys().enumerate() {
            loop {
                let http = Wire::get(deployment.health.as_deref().unwrap_or("/")).request()?;
                let request = Request::probe(process, http);
                latest = format!("{name} gave {}", Reply::TimedOut);
                match tokio::time::timeout(deployment.seconds.answer, client.app.send(request))
                    .await
                {
                    Ok((Reply::Answer(it), _)) if healthy.contains(&it.status) => break,
                    Ok((Reply::OverLimit { status, .. }, _)) if healthy.contains(&status) => break,
                    Ok((reply, _)) => latest = format!("{name} gave {reply}"),
                    Err(_) => {}
                }
                if checked.elapsed() > EXIT_CHECK {
                    checked = Instant::now();
                    if let Some(exits) = client.exits().await? {
                        return Ok(Some(exits));
                    }
                }
                tokio::time::sleep(2 * PAUSE).await;
            }
        }
        if let Some(control) = client.app.control() {
            control.mark_healthy().await?;
        }
        Ok(None)
    };
    let limit = deployment.seconds.start;
    let done = within(limit, all).await;
    done.unwrap_or_else(|| Ok(Some(format!("not healthy within {limit:?}: {latest}"))))
}

async fn unfinished_setup(client: &Client<'_>) -> Result<Option<String>, Halt> {
    match client.app.control() {
        Some(control) => control.unfinished_setup().await,
        None => Ok(None),
    }
}
