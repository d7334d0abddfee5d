//! What needs both the policy and the database.

pub mod approvals;
mod auditing;
mod authentication;
pub mod batch;
mod budgets;
mod callers;
mod catalogue;
pub mod content;
pub mod decisions;
mod demo;
mod encryption;
mod erasure;
mod error;
mod events;
mod export;
mod follow;
mod gateway;
pub mod jobs;
mod legal_holds;
mod lists;
mod lobby;
mod me;
pub mod metrics;
mod notifications;
pub mod outbound;
mod preconditions;
mod preview;
mod purge;
mod readings;
mod remembered_balances;
pub mod reports;
mod settings_file;
mod settings_memory;
pub mod sightings;
pub mod sign_in;
mod spending;
pub mod telemetry;
mod tokens;
mod turns;
mod upkeep;
mod webhook;
mod writer;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

pub use callers::{Caller, CallerKind};
pub use catalogue::{EditOptions, EditOutcome};
pub use error::{Error, Result};
pub use events::EventReport;
pub use export::Export;
pub use legal_holds::NewLegalHold;
pub use me::Me;
pub use preconditions::{Preconditions, Versions};
pub use purge::PurgeRequest;
pub use settings_file::SettingsFile;
pub use tokens::NewToken;
pub use turns::{Work, offload};
pub use webhook::WebhookOptions;

use approvals::Waiters;
use authentication::Tokens;
use content::Appends;
use decisions::Docket;
use follow::Follower;
use metrics::Metrics;
use readings::Readings;
use remembered_balances::RememberedBalances;
use sign_in::SignIn;
use spending::Spending;
use turns::finished;
use webhook::Webhook;
use writer::Writer;

use crate::{
    policy::{Policy, jobs::JOBS, settings::Settings},
    store::{
        self, Database,
        calls::ChargedCall,
        connection::{Connector, Target},
        content::{conversations::MessageReport, run_events::RunEventReport},
        encryption::Keyring,
        events::GovernanceEvent,
        migrations,
    },
};

pub const ADMIN_TOKEN: &str = "LLMGOV_ADMIN_TOKEN";

/// What a service is started with.
pub struct Setup {
    pub target: Target,
    pub settings: (SettingsFile, Settings),
    pub admin_token: Option<String>,
    pub sign_in: Option<SignIn>,
    pub webhook: Option<Webhook>,
    pub keys: Keyring,
}

/// Each kind of work has its own connections, so that a flood of one cannot starve another.
pub struct Service {
    /// For short requests.
    database: Database,
    reports: Database,
    /// For writes of content, which hold a transaction while they filter.
    content: Database,
    /// For what a decision only reads.
    facts: Database,
    background: Database,
    /// For purges, each of which needs two locks and a worker, and for erasure.
    purges: Database,
    pub metrics: Metrics,
    policy: ArcSwap<Policy>,
    tokens: ArcSwap<Tokens>,
    admin_token: Option<([u8; 32], Arc<Caller>)>,
    sign_in: Option<SignIn>,
    webhook: Option<Webhook>,
    keys: Keyring,
    settings_file: SettingsFile,
    follower: Follower,
    readings: Mutex<Readings>,
    /// Edits queue here rather than in the pool, where each would hold a connection.
    editing: Mutex<()>,
    erasing: Mutex<()>,
    run_writes: Appends<RunEventReport>,
    conversation_writes: Appends<MessageReport>,
    docket: Docket,
    spending: Spending,
    remembered_balances: RememberedBalances,
    waiters: Waiters,
    calls: Writer<ChargedCall>,
    events: Writer<GovernanceEvent>,
}

impl Service {
    /// Upgrades the database and reads all that decisions need.
    pub async fn open(setup: Setup) -> anyhow::Result<Arc<Self>> {
        let Setup { target, settings: (settings_file, settings), admin_token, sign_in, webhook, keys } = setup;
        let connector = Connector::new(target);
        migrations::upgrade(&connector, false).await?;
        let pool = |size, seconds| Database::pool(&connector, size, Duration::from_secs(seconds));
        let policy = Policy { settings: Arc::new(settings), catalogue: Arc::default(), signals: Arc::default() };
        let database = pool(6, 8);
        let service = Self {
            reports: pool(3, 60),
            content: Database::prepared_pool(&connector, 4, Duration::from_secs(8)),
            facts: Database::prepared_pool(&connector, 2, Duration::from_secs(8)),
            background: pool(4, 30),
            purges: pool(3 * JOBS.len() + 2, 600),
            metrics: Metrics::new(),
            policy: ArcSwap::from_pointee(policy),
            tokens: ArcSwap::default(),
            admin_token: admin_token.map(|it| (store::tokens::digest_of(&it), Arc::new(Caller::operator(ADMIN_TOKEN)))),
            sign_in,
            webhook,
            keys,
            settings_file,
            follower: Follower::new(&connector),
            readings: Mutex::default(),
            editing: Mutex::default(),
            erasing: Mutex::default(),
            run_writes: Appends::new(&connector),
            conversation_writes: Appends::new(&connector),
            docket: Docket::new(&connector),
            spending: Spending::default(),
            remembered_balances: RememberedBalances::default(),
            waiters: Waiters::default(),
            calls: Writer::start(&connector, database.clone()),
            events: Writer::start(&connector, database.clone()),
            database,
        };
        for job in JOBS.iter() {
            store::jobs::register(&mut *service.database.connection().await?, job.name).await?;
        }
        service.recall_settings().await?;
        service.follow_database().await?;
        service.take_readings().await?;
        Ok(Arc::new(service))
    }

    /// The policy at this instant. It does not change while it is held.
    pub fn policy(&self) -> Arc<Policy> {
        self.policy.load_full()
    }

    fn update_policy(&self, change: impl Fn(&mut Policy)) {
        self.policy.rcu(|current| {
            let mut next = Policy::clone(current);
            change(&mut next);
            next
        });
    }
}
