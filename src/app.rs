//! Builds the HTTP server from the routes, the middleware and the connection limits.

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
        http::{Connections, KEEP_ALIVE, handle_request, unknown_route},
    },
    service::Service,
};

/// The time that a client has to send the head of a request, whether it is the connection's first or a later one.
const REQUEST_HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const SHUTDOWN_TIMEOUT_SECONDS: u64 = 15;
const MAX_CONNECTIONS: usize = 8_192;
/// This many connections are accepted beyond the limit, so that a new client is served while an idle connection is
/// being closed for it.
const SPARE_CONNECTIONS: usize = 32;
const FILES_PER_CONNECTION: usize = 2;
/// The file descriptors that are reserved for the database, outgoing requests and the runtime.
const OTHER_FILES: usize = 128;
const FILES_PER_WORKER: usize = 8;

/// Returns a server that runs until `shutdown` completes, and then lets the requests in progress finish.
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
            .wrap(from_fn(handle_request))
            .wrap(Condition::new(!cors_origins.is_empty(), cors(&cors_origins)))
    };
    let workers = std::thread::available_parallelism().map_or(2, usize::from);
    let max_open = connection_limit(workers)?;
    let connections = Connections::with_limit(max_open);
    tokio::spawn(connections.clone().watch());
    let server = HttpServer::new(app)
        .workers(workers)
        .on_connect(move |stream, data| connections.track(stream, data))
        .max_connections((max_open + SPARE_CONNECTIONS).div_ceil(workers))
        .keep_alive(KEEP_ALIVE)
        .client_request_timeout(REQUEST_HEAD_TIMEOUT)
        .tcp_nodelay(true)
        .shutdown_timeout(SHUTDOWN_TIMEOUT_SECONDS)
        .shutdown_signal(shutdown);
    Ok(server.listen(listener)?.run())
}

/// Returns how many connections the limit on open files allows. The soft limit, which is often 1,024, is first raised
/// as far as is needed and permitted.
fn connection_limit(workers: usize) -> std::io::Result<usize> {
    let reserved = OTHER_FILES + workers * FILES_PER_WORKER + SPARE_CONNECTIONS * FILES_PER_CONNECTION;
    let needed = (reserved + MAX_CONNECTIONS * FILES_PER_CONNECTION) as u64;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let raised = needed.min(hard);
    let files = if soft < raised && setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() { raised } else { soft };
    let max_open = ((files.min(needed) as usize).saturating_sub(reserved) / FILES_PER_CONNECTION).max(1);
    if max_open < MAX_CONNECTIONS {
        tracing::info!(
            "the limit of {files} open files allows {max_open} connections; {needed} would allow all {MAX_CONNECTIONS}"
        );
    }
    Ok(max_open)
}

fn cors(origins: &[String]) -> Cors {
    let cors = Cors::default()
        .allow_any_method()
        .allow_any_header()
        .expose_headers(["etag", "retry-after", "x-request-id"])
        .max_age(600);
    origins.iter().fold(cors, |cors, origin| cors.allowed_origin(origin))
}
