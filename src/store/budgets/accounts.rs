//! Whom a call or a reservation is charged to.

use diesel::sql_types::Text;

use crate::{base::values::Name, policy::spending::Spender, store::db::columns::stored_as};

/// A line for each, as `spender:id`, since arrays of different lengths cannot be bound in an array.
#[derive(Debug, Clone, Default)]
pub struct Accounts(String);

stored_as!(Text as String, |accounts| accounts.0.as_str(), |lines| Accounts(lines); Accounts);

/// Lets a query about all accounts use the index by time.
pub(super) const ALL_ACCOUNTS: &str = "id <> ''";

/// The bound column `accounts` as it is stored.
pub(crate) const AS_ARRAY: &str = "string_to_array(accounts, E'\\n')";

impl<'a> FromIterator<(Spender, &'a Name)> for Accounts {
    fn from_iter<I: IntoIterator<Item = (Spender, &'a Name)>>(accounts: I) -> Self {
        let mut lines = String::new();
        for (spender, id) in accounts {
            lines.extend([if lines.is_empty() { "" } else { "\n" }, spender.into(), ":", id]);
        }
        Self(lines)
    }
}

/// What the rows of a backlog add to the books, in the ledger's columns.
pub(super) fn entries_in(backlog: &str) -> String {
    format!(
        "SELECT split_part(account, ':', 1) AS spender, substr(account, strpos(account, ':') + 1) AS id, book,
                CASE book WHEN 'day' THEN date_bin('24 hours', start, 'epoch') ELSE start END AS start,
                sum(requests)::bigint AS requests, sum(tokens)::bigint AS tokens, sum(cost) AS cost, sum(unpriced)::bigint AS unpriced_calls
         FROM (
             SELECT account, is_release, start, sum(weight) AS requests, sum(weight * tokens) AS tokens,
                    coalesce(sum(CASE weight WHEN 1 THEN cost ELSE -cost END), 0) AS cost, sum(weight * (cost IS NULL)::int) AS unpriced
             FROM (
                 SELECT unnest(accounts) AS account, is_release, weight, tokens, cost,
                        CASE WHEN is_release THEN occurred_at ELSE date_bin('15 minutes', occurred_at, 'epoch') END AS start
                 FROM {backlog}
             ) charges GROUP BY 1, 2, 3
         ) sums JOIN (VALUES (false, 'quarter'), (false, 'day'), (true, 'released')) books (is_release, book) USING (is_release)
         GROUP BY 1, 2, 3, 4"
    )
}

/// Adds `entries`, which have the ledger's columns.
pub(super) fn adding(entries: &str) -> String {
    format!(
        "INSERT INTO ledger AS l (spender, id, book, start, requests, tokens, cost, unpriced_calls) {entries}
         ON CONFLICT (spender, id, book, start) DO UPDATE SET
             requests = l.requests + excluded.requests, tokens = l.tokens + excluded.tokens,
             cost = l.cost + excluded.cost, unpriced_calls = l.unpriced_calls + excluded.unpriced_calls"
    )
}
