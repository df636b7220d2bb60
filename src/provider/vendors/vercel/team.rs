//! The team of a login that names none, chosen as Vercel's own tools choose it, so that their sandboxes are found.

use reqwest::Method;

use super::client::Client;
use super::wire::{Profile, Team, TeamListing};
use crate::model::Result;
use crate::provider::support::every_page;

const PAGE_SIZE: usize = 20;

/// The user's default team, or their own Hobby team if that one denies them access.
pub async fn choose(client: &Client) -> Result<String> {
    let request = client.api.request(Method::GET, &["v2", "user"]).await?;
    let Profile { user } = client.send(&request).await?.json()?;
    if let Some(team) = &user.default_team_id
        && has_access(client, team).await?
    {
        return Ok(team.clone());
    }
    let teams = match teams(client).await {
        Err(error) if error.is_temporary() => return Err(error),
        // A token for one team may not list the others.
        teams => teams.unwrap_or_default(),
    };
    let own = teams.into_iter().filter(Team::is_own_hobby);
    let hobby = own.max_by_key(|team| (team.slug == user.username, team.updated_at));
    // Without one, the default team's error is what the user needs to see.
    Ok(hobby.map(|team| team.id).or(user.default_team_id).unwrap_or(user.username))
}

async fn has_access(client: &Client, team: &str) -> Result<bool> {
    let request = client.project_request(team, &client.project().await?).await?;
    let response = client.api.http.send(&request).await?;
    match response.status.as_u16() {
        402 | 403 => Ok(false),
        429 | 500.. => Err(response.into_error()),
        _ => Ok(true),
    }
}

async fn teams(client: &Client) -> Result<Vec<Team>> {
    let ask = |until: Option<String>| async move {
        let request = client.api.request(Method::GET, &["v2", "teams"]).await?;
        let request = request.query("limit", PAGE_SIZE).optional_query("until", until);
        let page: TeamListing = client.send(&request).await?.json()?;
        Ok((page.teams, page.pagination.next.map(|until| until.to_string())))
    };
    every_page(ask).await
}
