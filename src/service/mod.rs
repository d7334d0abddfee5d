//! What needs both the policy and the database.

pub mod approvals;
mod audit;
pub mod auth;
pub mod batch;
pub mod budgets;
pub mod catalogue;
pub mod content;
pub mod decisions;
mod demo;
mod error;
mod lists;
pub mod notifications;
mod preconditions;
pub mod privacy;
pub mod retention;
pub mod runtime;
pub mod settings;
pub mod telemetry;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

pub use auth::{
    callers::{Caller, CallerKind},
    me::Me,
    tokens::NewToken,
};
pub use catalogue::edits::{EditOptions, EditOutcome};
pub use error::{Error, Result};
pub use notifications::webhook::WebhookOptions;
pub use preconditions::{Preconditions, Versions};
pub use privacy::{export::Export, legal_holds::NewLegalHold};
pub use retention::purge::PurgeRequest;
pub use runtime::cpu_pool::{Work, offload};
pub use settings::file::SettingsFile;
pub use telemetry::events::EventReport;

use crate::{
    policy::{Policy, jobs::JOBS, settings::Settings},
    store::{
        self, Database,
        content::{conversations::MessageReport, run_events::RunEventReport},
        db::{
            connection::{Connector, Target},
            migrations,
        },
        privacy::encryption::Keyring,
        telemetry::{calls::ChargedCall, events::GovernanceEvent},
    },
};
use approvals::Waiters;
use auth::{authentication::Tokens, sign_in::SignIn};
use budgets::{cache::RememberedBalances, upkeep::Spending};
use catalogue::{follower::Follower, signals::Readings};
use content::Appends;
use decisions::Docket;
use notifications::webhook::Webhook;
use runtime::{cpu_pool::finished, metrics::Metrics};
use telemetry::writer::Writer;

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
            admin_token: admin_token
                .map(|it| (store::auth::tokens::digest_of(&it), Arc::new(Caller::operator(ADMIN_TOKEN)))),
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
            store::retention::jobs::register(
                &mut *service.database.connection().await?,
                job.name,
                crate::store::db::record::now(),
            )
            .await?;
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
