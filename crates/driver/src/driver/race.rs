//! Plays requests so that they overlap: all at once, or around a round trip that the relay holds.

use std::pin::pin;

use blindgate_base::failure::Halt;
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use futures_util::future::{maybe_done, try_join_all};
use itertools::Itertools;

use super::{Client, relay_failed};
use crate::app::{EarlierRaces, Side};

/// Sends the requests at once. Also says whether they overlapped: all were sent before any was
/// answered.
pub async fn at_once(
    client: &Client<'_>,
    asks: &[Ask],
    ids: &Ids,
) -> Result<(Vec<Exchange>, bool), Halt> {
    client.begin_step().await?;
    client
        .app
        .line_up(&asks.iter().map(|ask| ask.process % client.processes()).collect_vec())
        .await;
    let earlier = client.races.get();
    let sending = asks.iter().enumerate().map(|(racer, ask)| client.send(ask, ids, Some(racer)));
    let (exchanges, overlapped) =
        tokio::join!(try_join_all(sending), client.app.release_racers(earlier));
    client.races.set(match overlapped {
        true => EarlierRaces { overlapped: earlier.overlapped + 1, misses: 0 },
        false => EarlierRaces { misses: earlier.misses + 1, ..earlier },
    });
    Ok((exchanges?, overlapped))
}

/// Has the relay hold round trip number `trip` of the first request, and meanwhile sends the others.
/// If the first request has no such trip, the others are not sent.
pub async fn hold_back(
    client: &Client<'_>,
    asks: &[Ask],
    trip: usize,
    ids: &Ids,
) -> Result<Vec<Exchange>, Halt> {
    let Some((first, others)) = asks.split_first() else { return Ok(Vec::new()) };
    client.begin_step().await?;
    let (relay, timing) = (client.relay()?, &client.timing);
    relay.arm(trip, Side::Request).await.map_err(relay_failed)?;
    let mut sending = pin!(maybe_done(client.send(first, ids, None)));
    let held = tokio::select! {
        biased;
        () = &mut sending => None,
        held = relay.held(client.contract.deployment.seconds.answer) => held.map_err(relay_failed)?,
    };
    let mut rest = Vec::new();
    if held.is_some() {
        timing.begin_pause();
        let mut rivals =
            pin!(maybe_done(try_join_all(others.iter().map(|ask| client.send(ask, ids, None)))));
        // Rivals that wait for a lock get the trip back. The app has then prevented the
        // interleaving, which counts as having tried it.
        let limit = others.iter().map(|ask| timing.time_to_answer(&ask.call.operation)).max();
        _ = tokio::time::timeout(limit.unwrap_or_default(), &mut rivals).await;
        relay.release().await.map_err(relay_failed)?;
        tokio::join!(&mut sending, &mut rivals);
        timing.end_pause();
        rest = rivals.take_output().transpose()?.unwrap_or_default();
    } else {
        // The trip may have been held just as the answer came, and that excuses the app too.
        if relay.release().await.map_err(relay_failed)? >= trip {
            timing.end_pause();
        }
        (&mut sending).await;
    }
    Ok(sending.take_output().transpose()?.into_iter().chain(rest).collect())
}
