//! The HTTP side: which path is which operation, and the order of the checks before it.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::defect::Defect;
use crate::error::{Error, Result};
use crate::request::Request;
use crate::world::Role;
use crate::writes::{self, Write};
use crate::{App, liberal, reads};

/// The contract allows 10 s, for the answer and for a commit that is already on its way.
const TIME_LIMIT: Duration = Duration::from_secs(7);
const MAX_SEQ: i64 = (1 << 53) - 1;
const MAX_PAGE: i64 = 100;
const MAX_ADVANCE_MS: i64 = 86_400_000;

pub fn router(app: Arc<App>) -> Router {
    use Operation::*;
    let to = |operation| move |State(app), request| answer(app, operation, request);

    let mut router = Router::new()
        .route("/health", get(to(Health)))
        .route("/seats", get(to(ListSeats)))
        .route("/seats/{seat}", get(to(GetSeat)))
        .route("/holds", post(to(Hold)))
        .route("/holds/{hold_id}", delete(to(Release)))
        .route("/purchases", post(to(Purchase)))
        .route("/tickets", get(to(ListTickets)))
        .route("/tickets/{ticket_id}/refund", post(to(Refund)))
        .route("/accounts/{account}", get(to(GetAccount)))
        .route("/audit", get(to(GetAudit)));
    if app.config.lab_mode || app.config.has(Defect::LabInProduction) {
        router = router
            .route("/__lab/clock", get(to(GetClock)).post(to(AdvanceTime)))
            .route("/__lab/reset", post(to(Reset)));
    }
    router.fallback(to(Unknown)).with_state(app)
}

#[derive(Clone, Copy)]
enum Operation {
    Health,
    ListSeats,
    GetSeat,
    Hold,
    Release,
    Purchase,
    Refund,
    ListTickets,
    GetAccount,
    GetAudit,
    GetClock,
    AdvanceTime,
    Reset,
    Unknown,
}

impl Operation {
    fn role(self) -> Option<Role> {
        match self {
            Self::Hold | Self::Release | Self::Purchase | Self::Refund | Self::ListTickets => {
                Some(Role::Customer)
            }
            Self::GetAccount => Some(Role::AnyAccount),
            Self::GetAudit => Some(Role::Organizer),
            _ => None,
        }
    }

    fn is_lab(self) -> bool {
        matches!(self, Self::GetClock | Self::AdvanceTime | Self::Reset)
    }

    fn success(self) -> StatusCode {
        match self {
            Self::Hold | Self::Purchase => StatusCode::CREATED,
            Self::Release => StatusCode::NO_CONTENT,
            _ => StatusCode::OK,
        }
    }
}

async fn answer(app: Arc<App>, operation: Operation, request: Request) -> Response {
    let deadline = Instant::now() + TIME_LIMIT;
    let outcome =
        tokio::time::timeout_at(deadline, check_and_run(&app, operation, &request, deadline))
            .await
            .unwrap_or_else(|_| {
                app.pool.close_idle();
                Err(Error::Unavailable)
            });
    let (status, mut body) = match outcome {
        Ok(body) => (operation.success(), body),
        Err(error) => {
            let (status, code) = error.status_and_code();
            (status, json!({"error": code}))
        }
    };
    if app.config.liberal {
        liberal::add_fields(&mut body);
        liberal::dawdle().await;
    }
    if status == StatusCode::NO_CONTENT {
        return status.into_response();
    }
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

async fn check_and_run(
    app: &Arc<App>,
    operation: Operation,
    request: &Request,
    deadline: Instant,
) -> Result<Value> {
    if operation.is_lab() && !app.config.is_lab_token(&request.token()?) {
        return Err(Error::Unauthorized);
    }
    let outcome = run(app, operation, request, deadline).await;
    // An operation checks the token on its own trip to the database. A malformed request never got
    // that far, and its token and role still come first.
    if let (Err(Error::BadRequest), Some(role)) = (&outcome, operation.role()) {
        reads::authorize(app, &request.token()?, role).await?;
    }
    outcome
}

async fn run(
    app: &Arc<App>,
    operation: Operation,
    request: &Request,
    deadline: Instant,
) -> Result<Value> {
    let write = match operation {
        Operation::Unknown => return Err(Error::UnknownRoute),
        Operation::Health => return reads::health(app).await,
        Operation::GetClock => return reads::get_clock(app).await,
        Operation::ListSeats => return reads::list_seats(app).await,
        Operation::GetSeat => return reads::get_seat(app, &request.path_name()?).await,
        Operation::ListTickets => return reads::list_tickets(app, &request.token()?).await,
        Operation::GetAccount => {
            return reads::get_account(app, &request.token()?, &request.path_name()?).await;
        }
        Operation::GetAudit => {
            let after = request.query_integer("after", 0..=MAX_SEQ)?.unwrap_or(0);
            let limit = request.query_integer("limit", 1..=MAX_PAGE)?.unwrap_or(MAX_PAGE);
            return reads::get_audit(app, &request.token()?, after, limit).await;
        }
        Operation::Hold => {
            Write::Hold { token: request.token()?, seat: request.body_seat(&app.config)? }
        }
        Operation::Release => {
            Write::Release { token: request.token()?, hold_id: request.path_name()? }
        }
        Operation::Purchase => Write::Purchase {
            token: request.token()?,
            hold_id: request.body_name("hold_id")?,
            key: request.idempotency_key()?,
        },
        Operation::Refund => {
            Write::Refund { token: request.token()?, ticket_id: request.path_name()? }
        }
        Operation::AdvanceTime => {
            Write::AdvanceTime { ms: request.body_integer("ms", 0..=MAX_ADVANCE_MS)? }
        }
        Operation::Reset => Write::Reset,
    };
    if app.config.liberal {
        liberal::write_now_or_later(app, write, deadline).await
    } else {
        writes::perform(app, &write, None).await
    }
}
