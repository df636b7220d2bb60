//! A repository's refs and history.

use std::collections::HashSet;

use super::process::{chunks_of, collect, run};
use super::{Git, Oid};
use crate::model::{Error, Result};
use crate::net::Chunks;

const MAX_LISTED_COMMITS: &str = "--max-count=1000";

/// What goes into a pack.
pub struct History<'a> {
    pub tips: Vec<&'a Oid>,
    /// The receiver has these, and all that they reach.
    pub known: Vec<&'a Oid>,
    /// The commits whose parents are left out.
    pub boundary: &'a [Oid],
}

impl Git {
    pub async fn check_installed(&self) -> Result<()> {
        Self::inside("/".as_ref(), &self.environment).output(&["version"]).await.map(drop)
    }

    /// `name` is a full ref name or an id.
    pub async fn commit(&self, name: &str) -> Option<Oid> {
        let found = self.text(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).await;
        Oid::parse(&found.ok()?).ok()
    }

    pub async fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        Oid::parse(&self.text(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).await?)
    }

    /// Whether one of `tips` is `commit` or descends from it.
    pub async fn reaches(&self, tips: &[&Oid], commit: &Oid) -> Result<bool> {
        let mut arguments = vec!["rev-list", "--max-count=1", commit.as_str(), "--not"];
        arguments.extend(tips.iter().map(|tip| tip.as_str()));
        Ok(self.output(&arguments).await?.is_empty())
    }

    /// The ids and subjects of the commits that `known` does not reach, the newest first.
    pub async fn commits(&self, tip: &Oid, known: &[&Oid]) -> Result<Vec<(Oid, String)>> {
        let mut arguments = vec!["rev-list", MAX_LISTED_COMMITS, "--pretty=oneline", tip.as_str(), "--not"];
        arguments.extend(known.iter().map(|id| id.as_str()));
        let parse = |line: &str| {
            let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
            Ok((Oid::parse(id)?, subject.to_owned()))
        };
        self.text(&arguments).await?.lines().map(parse).collect()
    }

    /// All or none. Each ref's log keeps what it held before.
    pub async fn set_refs(&self, refs: &[(String, &Oid)]) -> Result<()> {
        let orders: String = refs.iter().map(|(name, id)| format!("update {name} {id}\n")).collect();
        self.feed(&["update-ref", "--create-reflog", "-m", "sandbar", "--stdin"], orders).await.map(drop)
    }

    pub async fn delete_refs(&self, prefix: &str) -> Result<()> {
        let orders = self.output(&["for-each-ref", "--format=delete %(refname)", prefix]).await?;
        self.feed(&["update-ref", "--stdin"], orders).await.map(drop)
    }

    /// The names of the branches in a folder of branches, without that folder.
    pub async fn branches_below(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = format!("refs/heads/{folder}/");
        let listed = self.text(&["for-each-ref", "--format=%(refname)", &prefix]).await?;
        Ok(listed.lines().filter_map(|name| name.strip_prefix(&prefix)).map(String::from).collect())
    }

    pub async fn check_branch_name(&self, name: &str) -> Result<()> {
        let is_valid = !name.starts_with('-')
            && name != "HEAD"
            && !name.starts_with("refs/")
            && self.output(&["check-ref-format", &format!("refs/heads/{name}")]).await.is_ok();
        if is_valid { Ok(()) } else { Err(Error::Invalid(format!("`{name}` is not a valid branch name"))) }
    }

    /// Refuses a branch that some worktree is on, because that worktree's HEAD would move with it.
    pub async fn set_branch(&self, name: &str, to: &Oid) -> Result<()> {
        let worktrees = self.text(&["worktree", "list", "--porcelain"]).await?;
        if worktrees.lines().any(|line| line.strip_prefix("branch refs/heads/") == Some(name)) {
            return Err(Error::Invalid(format!("{name} is checked out, and so was not moved")));
        }
        self.output(&["branch", "--force", "--no-track", name, to.as_str()]).await.map(drop)
    }

    /// The commits of this repository that have lost their parents to a shallow clone.
    pub fn shallow_commits(&self) -> Vec<Oid> {
        let listed = std::fs::read_to_string(self.folder.join("shallow")).unwrap_or_default();
        listed.lines().filter_map(|line| Oid::parse(line).ok()).collect()
    }

    /// Where a history of at most `count` commits ends.
    pub async fn boundary(&self, head: &Oid, count: usize) -> Result<Vec<Oid>> {
        // A partial clone would have to fetch the files of every older commit.
        let partial = ["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"];
        let count = if self.output(&partial).await.is_ok() { 1 } else { count };
        let listed = self.text(&["rev-list", &format!("-n{count}"), "--parents", head.as_str()]).await?;
        let commits: Vec<Vec<_>> = listed.lines().map(|line| line.split(' ').collect()).collect();
        let chosen: HashSet<_> = commits.iter().map(|ids| ids[0]).collect();
        let mut boundary = self.shallow_commits();
        boundary.retain(|id| chosen.contains(id.as_str()));
        for ids in commits.iter().filter(|ids| ids.iter().any(|id| !chosen.contains(id))) {
            boundary.push(Oid::parse(ids[0])?);
        }
        Ok(boundary)
    }

    pub fn pack(&self, History { tips, known, boundary }: &History<'_>) -> Result<Chunks> {
        let boundary = boundary.iter().map(|id| format!("--shallow {id}\n"));
        let wanted = tips.iter().map(|id| format!("{id}\n")).chain(known.iter().map(|id| format!("^{id}\n")));
        let mut command = self.command(&["pack-objects", "--revs", "--delta-base-offset", "--stdout", "-q"]);
        if !known.is_empty() {
            command.args(["--thin", "--shallow"]);
        }
        // These are the user's own objects, which a partial clone may fetch.
        command.env_remove("GIT_ALLOW_PROTOCOL").env_remove("GIT_ALLOC_LIMIT");
        run(command, Some(chunks_of(boundary.chain(wanted).collect::<String>())))
    }

    /// A commit with the changes of both, unless they conflict. No ref, index or file is touched.
    pub async fn merge(&self, first: &Oid, second: &Oid) -> Option<Oid> {
        let merged =
            self.text(&["merge-tree", "--write-tree", first.as_str(), second.as_str()]).await.ok()?;
        let mut command = self.command(&["-c", "user.name=sandbar", "-c", "user.email=sandbar@localhost"]);
        command.args(["commit-tree", "--no-gpg-sign", "-m", "What was sent in", &merged]);
        let commit = collect(run(command, None).ok()?).await.ok()?;
        Oid::parse(String::from_utf8_lossy(&commit).trim()).ok()
    }
}
