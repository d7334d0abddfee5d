//! The endpoints that report budget limits and spending.

use chrono::NaiveDate;

use crate::{
    api::prelude::*,
    domain::{budgets::Spent, paging::Keyed},
    policy::{budgets::BudgetLimit, spending::Spender},
};

pub fn routes(config: &mut Routes) {
    config.service(list_budgets).service(get_spend);
}

/// List every limit in force
///
/// The limits are sorted by how much of them is used or reserved, with the fullest first.
#[utoipa::path(
    tag = "Budgets", security(("token" = ["read"])), params(PageQuery),
    responses((status = 200, description = "One page as JSON, or all pages as CSV.", content((Page<BudgetLimit> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/budgets")]
async fn list_budgets(
    _: Auth<Read>,
    service: Data<Service>,
    Paging(mut page): Paging<<BudgetLimit as Keyed>::Key>,
    format: Format,
) -> Result {
    if format == Format::Csv {
        // Every page sorts all limits again, so an export uses few, large pages.
        page.limit = 50_000;
    }
    paged(page, format, async move |page| service.budgets.limits(page).await, |page, ()| page).await
}

/// A month in the form `YYYY-MM`, kept as its first day.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Month(NaiveDate);

impl TryFrom<String> for Month {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let first = NaiveDate::parse_from_str(&format!("{text}-01"), "%Y-%m-%d").ok();
        first.filter(|_| text.len() == 7 && text.starts_with('2')).map(Self).ok_or("must be a month such as 2027-01")
    }
}

#[derive(Deserialize, IntoParams, Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct SpendQuery {
    /// What to group the spending by. The default is `configuration`.
    group_by: Option<Spender>,
    /// The month as `YYYY-MM`, in the time zone `budget.timeZone`. The default is the current month.
    #[param(value_type = Option<String>, pattern = "^2[0-9]{3}-(0[1-9]|1[0-2])$")]
    month: Option<Month>,
}

/// Get a month's spending
///
/// The figures come from the ledger that budgets use, with the highest first. Spending by actor is kept for this month
/// and the last, and spending by group or configuration for 25 months. A call counts for each group that its actor was
/// in.
#[utoipa::path(
    tag = "Budgets", security(("token" = ["read"])), params(SpendQuery, ReportQuery),
    responses((status = 200, description = "One page as JSON, or all pages as CSV.", content((Page<Spent> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/spend")]
async fn get_spend(
    _: Auth<Read>,
    service: Data<Service>,
    Query(query): Query<SpendQuery>,
    ReportPaging(page): ReportPaging<<Spent as Keyed>::Key>,
    format: Format,
) -> Result {
    let (spender, month) = (query.group_by.unwrap_or(Spender::Configuration), query.month.map(|month| month.0));
    paged(page, format, async move |page| service.budgets.spend(spender, month, &page).await, |page, ()| page).await
}
