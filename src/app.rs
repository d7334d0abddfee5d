//! Wires the HTTP server together.

use std::{net::TcpListener, sync::Arc, time::Duration};

use actix_cors::Cors;
use actix_web::{
    App, HttpServer,
    dev::Server,
    middleware::{Condition, from_fn},
    web::{self, Data},
};

use crate::{
    api::{
        self, Routes,
        conventions::{guard, unknown_route},
    },
    service::Service,
};

/// Longer than load balancers keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const LONGEST_DRAIN_SECONDS: u64 = 15;
const CONNECTIONS_A_WORKER: usize = 2_048;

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
    let server = HttpServer::new(app)
        .keep_alive(KEEP_ALIVE)
        .max_connections(CONNECTIONS_A_WORKER)
        .tcp_nodelay(true)
        .shutdown_timeout(LONGEST_DRAIN_SECONDS)
        .shutdown_signal(shutdown);
    Ok(server.listen(listener)?.run())
}

fn cors(origins: &[String]) -> Cors {
    let cors = Cors::default()
        .allow_any_method()
        .allow_any_header()
        .expose_headers(["etag", "retry-after", "x-request-id"])
        .max_age(600);
    origins.iter().fold(cors, |cors, origin| cors.allowed_origin(origin))
}
