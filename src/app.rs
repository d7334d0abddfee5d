//! Wires the HTTP server together.

use std::{net::TcpListener, sync::Arc, time::Duration};

use actix_cors::Cors;
use actix_web::{
    App, HttpServer,
    dev::Server,
    middleware::{Condition, from_fn},
    web::{self, Data},
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{
    api::{
        self, Routes,
        http::{Connections, KEEP_ALIVE, guard, unknown_route},
    },
    service::Service,
};

/// For the head of a request, be it a connection's first or a later one.
const LONGEST_HEAD: Duration = Duration::from_secs(5);
const LONGEST_DRAIN_SECONDS: u64 = 15;
const MOST_CONNECTIONS: usize = 8_192;
/// Accepted beyond the most, so that a newcomer is served while an idle connection is closed for it.
const SPARE_CONNECTIONS: usize = 32;
const FILES_A_CONNECTION: usize = 2;
/// For the database, outgoing requests and the runtime, which also has a few for each worker.
const OTHER_FILES: usize = 128;
const FILES_A_WORKER: usize = 8;

/// Serves until `shutdown` ends, and then lets the requests under way finish.
pub fn server(
    service: Arc<Service>,
    listener: TcpListener,
    cors_origins: Vec<String>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<Server> {
    let app = move || {
        App::new()
            .app_data(Data::from(service.clone()))
            .configure(|config| api::routes(&mut Routes::Served(config)))
            .configure(api::documentation)
            .default_service(web::to(unknown_route))
            .wrap(from_fn(guard))
            .wrap(Condition::new(!cors_origins.is_empty(), cors(&cors_origins)))
    };
    let workers = std::thread::available_parallelism().map_or(2, usize::from);
    let most = room_for_connections(workers)?;
    let connections = Connections::at_most(most);
    tokio::spawn(connections.clone().watch());
    let server = HttpServer::new(app)
        .workers(workers)
        .on_connect(move |stream, data| connections.admit(stream, data))
        .max_connections((most + SPARE_CONNECTIONS).div_ceil(workers))
        .keep_alive(KEEP_ALIVE)
        .client_request_timeout(LONGEST_HEAD)
        .tcp_nodelay(true)
        .shutdown_timeout(LONGEST_DRAIN_SECONDS)
        .shutdown_signal(shutdown);
    Ok(server.listen(listener)?.run())
}

/// Raises the soft limit on open files, often 1,024, as far as is needed and allowed.
fn room_for_connections(workers: usize) -> std::io::Result<usize> {
    let set_aside = OTHER_FILES + workers * FILES_A_WORKER + SPARE_CONNECTIONS * FILES_A_CONNECTION;
    let needed = (set_aside + MOST_CONNECTIONS * FILES_A_CONNECTION) as u64;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let raised = needed.min(hard);
    let files = if soft < raised && setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() { raised } else { soft };
    let most = ((files.min(needed) as usize).saturating_sub(set_aside) / FILES_A_CONNECTION).max(1);
    if most < MOST_CONNECTIONS {
        tracing::info!(
            "the limit of {files} open files allows {most} connections; {needed} would allow all {MOST_CONNECTIONS}"
        );
    }
    Ok(most)
}

fn cors(origins: &[String]) -> Cors {
    let cors = Cors::default()
        .allow_any_method()
        .allow_any_header()
        .expose_headers(["etag", "retry-after", "x-request-id"])
        .max_age(600);
    origins.iter().fold(cors, |cors, origin| cors.allowed_origin(origin))
}
