//! Injects a fault at a chosen moment of a write, and takes a receipt for it.
//!
//! The window of a torn write is too short to hit by timing. So the relay, or a stand-in, first holds
//! the chosen message. Only when the write is seen to stand still does the fault come.

use std::pin::pin;
use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::{Receipt, WriteInFlight};
use blindgate_contract::history::{Exchange, Reply};
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Ask, Fault, FaultKind, Moment};
use futures_util::future::maybe_done;

use super::views::query;
use super::windows::Recovery;
use super::{Client, PAUSE, health, login, relay_failed, stand_ins_failed};
use crate::app::{DatabaseError, Held, Side};

/// Why no fault or hold-back can reach an app whose queries the relay never sees.
pub const AROUND_THE_RELAY: &str =
    "the app goes around the relay to reach its database, so no round trip can be held or cut";

/// What became of a fault.
#[derive(Clone, Debug)]
pub enum FaultResult {
    /// It took effect, and this is the proof.
    Injected(Receipt),
    /// The write was over after this many round trips, before the one to be held.
    TooLate(usize),
    /// It had no effect, for this reason.
    Missed(String),
    /// The app did not come back from a restart.
    AppDown(String),
}

impl FaultResult {
    /// Why there is no receipt.
    pub fn reason(&self) -> &str {
        match self {
            Self::TooLate(0) => AROUND_THE_RELAY,
            Self::Missed(why) | Self::AppDown(why) => why,
            _ => "the write was over before the fault came",
        }
    }
}

/// Injects a fault of this kind, `during` a write or else between two requests. Returns the write's
/// exchange too.
pub async fn inject(
    client: &Client<'_>,
    during: Option<&Fault>,
    kind: &FaultKind,
    ids: &Ids,
) -> Result<(Option<Exchange>, FaultResult), Halt> {
    client.begin_step().await?;
    let Some(fault) = during else { return Ok((None, strike(client, kind, None).await?)) };
    match fault.moment {
        Moment::Before(trip) => at_a_trip(client, fault, (trip, Side::Request), kind, ids).await,
        Moment::After(trip) => at_a_trip(client, fault, (trip, Side::Reply), kind, ids).await,
        Moment::BeforeCall => at_a_call(client, &fault.ask, Side::Request, kind, ids).await,
        Moment::AfterCall => at_a_call(client, &fault.ask, Side::Reply, kind, ids).await,
    }
}

/// Sends the write, and strikes while the relay holds one side of one of its round trips.
async fn at_a_trip(
    client: &Client<'_>,
    Fault { ask, moment }: &Fault,
    (trip, side): (usize, Side),
    kind: &FaultKind,
    ids: &Ids,
) -> Result<(Option<Exchange>, FaultResult), Halt> {
    let (relay, timing) = (client.relay()?, &client.timing);
    relay.arm(trip, side).await.map_err(relay_failed)?;
    let mut sending = pin!(maybe_done(client.send(ask, ids, None)));
    let stopped = async {
        let held =
            relay.held(client.contract.deployment.seconds.answer).await.map_err(relay_failed)?;
        timing.begin_pause();
        // If the write ends while the trip is held, the trip was not the write's.
        tokio::time::sleep(timing.time_to_answer(&ask.call.operation)).await;
        Ok::<_, Halt>(held)
    };
    let held = tokio::select! {
        biased;
        () = &mut sending => None,
        held = stopped => held?,
    };
    let mut result = match &held {
        Some(held) => tokio::join!(strike(client, kind, Some(held)), &mut sending).0?,
        None => {
            let trips = relay.release().await.map_err(relay_failed)?;
            (&mut sending).await;
            if trips >= trip || timing.windows().recovery == Recovery::NotBegun {
                timing.end_pause();
            }
            FaultResult::TooLate(trips)
        }
    };
    let exchange = sending.take_output().transpose()?;
    if let (FaultResult::Injected(receipt), Some(held), Some(exchange)) =
        (&mut result, held, &exchange)
    {
        receipt.write = Some(WriteInFlight {
            operation: ask.call.operation.to_string(),
            moment: *moment,
            backend_pid: held.session,
            in_transaction: held.in_transaction,
            status: match &exchange.reply {
                Reply::Answer(response) => Some(response.status),
                _ => None,
            },
        });
    }
    Ok((exchange, result))
}

/// Sends the write, and strikes while a stand-in holds the call that it leads to.
async fn at_a_call(
    client: &Client<'_>,
    ask: &Ask,
    side: Side,
    kind: &FaultKind,
    ids: &Ids,
) -> Result<(Option<Exchange>, FaultResult), Halt> {
    let stand_ins = client.app.stand_ins();
    let stand_ins =
        stand_ins.ok_or_else(|| Halt::Machine("the deployment has no stand-in".into()))?;
    let (deployment, operation) = (&client.contract.deployment, &ask.call.operation);
    let delay = deployment.delay(operation).map(|it| it + deployment.seconds.recover);
    stand_ins.arm(side).await.map_err(stand_ins_failed)?;
    let striking = async {
        let wait = deployment.seconds.answer + delay.unwrap_or_default();
        let result = match stand_ins.held(wait).await.map_err(stand_ins_failed)? {
            true => strike(client, kind, None).await?,
            false => FaultResult::Missed("the write led to no call to a stand-in".to_owned()),
        };
        stand_ins.cut().await.map(|()| result).map_err(stand_ins_failed)
    };
    let (exchange, mut result) = tokio::try_join!(client.send(ask, ids, None), striking)?;
    client.timing.expect_result(operation);
    if let FaultResult::Injected(receipt) = &mut result {
        receipt.effect = format!("a stand-in held the call of {operation}; {}", receipt.effect);
    }
    Ok((Some(exchange), result))
}

/// The fault itself. `held` is the round trip that the relay holds meanwhile.
async fn strike(
    client: &Client<'_>,
    kind: &FaultKind,
    held: Option<&Held>,
) -> Result<FaultResult, Halt> {
    client.timing.begin_fault();
    client.planted.as_ref().inspect(|it| it.note_fault(kind));
    let injected = |effect: &str| {
        let (kind, seconds) = (kind.clone(), client.timing.now().as_secs_f64());
        FaultResult::Injected(Receipt { kind, write: None, effect: effect.to_owned(), seconds })
    };
    let gone = || FaultResult::Missed("the connection had closed before the fault came".to_owned());
    let result = match (kind, held) {
        (FaultKind::Kill { services }, _) => match restart(client, services, held.is_some()).await?
        {
            Some(what) => FaultResult::AppDown(what),
            None => injected("every process was seen dead, and healthy again after a new start"),
        },
        (FaultKind::Outage { ms }, _) => {
            let closed = client.relay()?.outage(true).await.map_err(relay_failed)?;
            tokio::time::sleep(Duration::from_millis(*ms)).await;
            client.relay()?.outage(false).await.map_err(relay_failed)?;
            match closed {
                0 => gone(),
                _ => injected(&format!(
                    "the relay closed {closed} connections, and took no new ones"
                )),
            }
        }
        (FaultKind::Terminate, Some(held)) => {
            let ended = terminate(client, held).await;
            client.relay()?.release().await.map_err(relay_failed)?;
            ended.map_or_else(FaultResult::Missed, |()| {
                injected(&format!("`{}` no longer lists the session", held.service))
            })
        }
        _ if client.relay()?.cut().await.map_err(relay_failed)? => {
            injected("the relay closed that connection")
        }
        _ => gone(),
    };
    client.timing.end_fault();
    Ok(result)
}

/// Ends the session of a held round trip, and waits until it is gone. The error says why it is not.
async fn terminate(client: &Client<'_>, held: &Held) -> Result<(), String> {
    let sessions =
        client.app.sessions(&held.service).ok_or("the gate has no login to end a session with")?;
    let end = async {
        let existed = sessions.end(held.session).await?;
        while existed && sessions.list().await?.iter().any(|it| it.id == held.session) {
            tokio::time::sleep(PAUSE / 5).await;
        }
        Ok(existed)
    };
    match query(client, end).await {
        Ok(true) => Ok(()),
        Ok(false) => Err("the database had no such session to end".to_owned()),
        Err(why) => Err(format!("the session could not be ended: {why}")),
    }
}

/// SIGKILL and a new start. Says what went wrong if the app does not come back.
async fn restart(
    client: &Client<'_>,
    services: &[String],
    is_holding: bool,
) -> Result<Option<String>, Halt> {
    // Once the app is healthy again, an exit that came before this fault would be forgiven.
    if let Some(exits) = client.exits().await? {
        return Ok(Some(exits));
    }
    let (control, deployment) = (client.control()?, &client.contract.deployment);
    control.kill(services).await?;
    if is_holding {
        client.relay()?.cut().await.map_err(relay_failed)?;
    }
    for database in deployment.relayed().filter(|it| services.contains(&it.service)) {
        client.relay()?.await_database(&database.service).await.map_err(relay_failed)?;
    }
    control.revive(services).await?;
    // The time to recover counts from when the databases are back, whatever health says.
    let deadline = client.timing.now() + deployment.seconds.start;
    for sessions in services.iter().filter_map(|it| client.app.sessions(it)) {
        while matches!(query(client, sessions.list()).await, Err(DatabaseError::Silent(_)))
            && client.timing.now() < deadline
        {
            tokio::time::sleep(2 * PAUSE).await;
        }
    }
    let trouble = health::wait(client).await?;
    if trouble.is_none() {
        client.timing.end_fault();
        // A session need not outlive its process.
        login::log_in(client).await?;
    }
    Ok(trouble)
}

/// The reasons why faults cannot reach this app, as far as its database sessions show any.
pub async fn obstacles(client: &Client<'_>) -> Result<Vec<String>, Halt> {
    let mut obstacles = Vec::new();
    for service in client.contract.deployment.relayed().map(|it| &it.service) {
        let Some(sessions) = client.app.sessions(service) else { continue };
        let Ok(before) = query(client, sessions.list()).await else { continue };
        // A health check's session comes and goes. One of the app's pool stays.
        tokio::time::sleep(10 * PAUSE).await;
        let mut lasting = query(client, sessions.list()).await.unwrap_or_default();
        lasting.retain(|session| before.iter().any(|earlier| earlier.id == session.id));
        let relayed = client.relay()?.sessions(service).await.map_err(relay_failed)?;
        if lasting.iter().any(|session| !session.can_be_ended) {
            obstacles.push(format!(
                "the app connects to `{service}` as a superuser, and the gate has no such login; give \
                 it one as `login` under `database`"
            ));
        }
        if lasting.iter().any(|session| !relayed.contains(&session.id)) {
            obstacles.push(AROUND_THE_RELAY.to_owned());
        }
    }
    Ok(obstacles)
}
