//! SeatRace's reference app: the service that `public/openapi.yaml` describes.
//!
//! A request goes from `routes` through `request` (its form) to `reads` or `writes`. `BROKEN`
//! switches on one of the faults in `defect`, and `VARIANT=liberal` the habits in `liberal`.

mod config;
mod defect;
mod error;
mod holds;
mod lab;
mod liberal;
mod pool;
mod reads;
mod request;
mod routes;
mod schema;
mod tickets;
mod world;
mod writes;

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use crate::config::Config;
use crate::pool::Pool;
use crate::reads::SeatCache;

/// What the requests of one process share.
struct App {
    config: Config,
    pool: Pool,
    seat_cache: SeatCache,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match serve().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("seatrace: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let config = Config::from_environment()?;
    // The port opens only afterwards, so whoever sees /health answer can also read the views.
    schema::prepare(&config).await?;

    let listener = TcpListener::bind(&config.listen).await?.tap_io(|stream| {
        // Without it an answer is late at worst.
        let _ = stream.set_nodelay(true);
    });
    eprintln!("seatrace: listening on {}", config.listen);
    let app = App { config, pool: Pool::new(), seat_cache: SeatCache::default() };
    axum::serve(listener, routes::router(Arc::new(app))).await?;
    Ok(())
}
