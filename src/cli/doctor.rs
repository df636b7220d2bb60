//! `sandbar doctor`.

use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::join_all;

use super::Cli;
use super::output::{print_line, print_table};
use crate::config::Preset;
use crate::local::health;
use crate::model::clean;
use crate::provider::registry::suggested_accounts;

pub async fn run(Cli { config, fleet, .. }: &Cli) -> Result<ExitCode> {
    let file = &fleet.folders.config_file;
    let accounts = fleet.accounts();
    let note = if file.exists() { "" } else { " (not there, and not needed)" };
    print_line(format_args!("config: {}{note}\n", file.display()))?;
    let checks = join_all(accounts.iter().map(|account| account.provider.check()));
    let (checks, warnings) = tokio::join!(checks, health::warnings(&fleet.folders, &fleet.environment));
    let mut warnings: Vec<_> = warnings.into_iter().map(String::from).collect();
    warnings.extend(config.presets.iter().flat_map(Preset::unknown_providers));
    let rows = accounts.iter().zip(&checks).map(|(account, check)| {
        let caveat = account.provider.list_caveat().map(|caveat| format!("; {caveat}")).unwrap_or_default();
        let status =
            check.as_ref().map_or_else(|error| format!("failed: {error}"), |()| format!("ok{caveat}"));
        let source = account.source.clone().unwrap_or("-".into());
        [account.name.clone(), account.kind.into(), source, clean(&status)]
    });
    print_table(["ACCOUNT", "PROVIDER", "KEY FROM", "STATUS"], rows)?;
    if !fleet.missing_logins.is_empty() {
        print_line("")?;
        let missing =
            fleet.missing_logins.iter().map(|(provider, places)| [provider.to_string(), places.join(", ")]);
        print_table(["NO LOGIN FOR", "LOOKED IN"], missing)?;
    }
    let suggested = suggested_accounts(config, &fleet.environment);
    if !suggested.is_empty() {
        print_line("")?;
        let rows = suggested.into_iter().map(|(provider, settings)| [provider.into(), clean(&settings)]);
        print_table(["COULD BE ADDED", "WITH"], rows)?;
    }
    if !warnings.is_empty() {
        print_line("")?;
    }
    for warning in warnings {
        print_line(format_args!("warning: {warning}"))?;
    }
    Ok(super::status_of(checks.iter().all(Result::is_ok)))
}
