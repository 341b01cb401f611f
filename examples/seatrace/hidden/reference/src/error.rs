//! Every way in which a request can end other than in success.

use axum::http::StatusCode;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Error {
    BadRequest,
    Unauthorized,
    InsufficientFunds,
    Forbidden,
    UnknownRoute,
    UnknownSeat,
    UnknownHold,
    UnknownTicket,
    UnknownAccount,
    SeatUnavailable,
    HoldInactive,
    HoldExpired,
    KeyReused,
    Internal,
    Unavailable,
}

impl Error {
    pub fn status_and_code(self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest => (StatusCode::BAD_REQUEST, "bad_request"),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::InsufficientFunds => (StatusCode::PAYMENT_REQUIRED, "insufficient_funds"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
            Self::UnknownRoute => (StatusCode::NOT_FOUND, "unknown_route"),
            Self::UnknownSeat => (StatusCode::NOT_FOUND, "unknown_seat"),
            Self::UnknownHold => (StatusCode::NOT_FOUND, "unknown_hold"),
            Self::UnknownTicket => (StatusCode::NOT_FOUND, "unknown_ticket"),
            Self::UnknownAccount => (StatusCode::NOT_FOUND, "unknown_account"),
            Self::SeatUnavailable => (StatusCode::CONFLICT, "seat_unavailable"),
            Self::HoldInactive => (StatusCode::CONFLICT, "hold_inactive"),
            Self::HoldExpired => (StatusCode::GONE, "hold_expired"),
            Self::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, "key_reused"),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            eprintln!("seatrace: {error}");
            return Self::Unavailable;
        };
        eprintln!("seatrace: {reported}");
        // The connection broke, the session timed out, or the server is full, starting or stopping.
        let outage = ["08", "25P03", "53", "57"];
        if outage.iter().any(|class| reported.code().code().starts_with(class)) {
            Self::Unavailable
        } else {
            Self::Internal
        }
    }
}

impl From<getrandom::Error> for Error {
    fn from(error: getrandom::Error) -> Self {
        eprintln!("seatrace: no random numbers: {error}");
        Self::Internal
    }
}
