//! Finding a sandbox by its name and waking it, for `create --or-resume`.

use std::fs::File;

use crate::config::create_private_folder;
use crate::fleet::Account;
use crate::model::{Error, Result, Sandbox, Spec, State, Verb};
use crate::ops::NewSandbox;
use crate::ops::runner::Context;
use crate::provider::support::files::unless_cancelled;

impl Account {
    /// With `or_resume`, a sandbox that has the name is used as it is, unless it lacks a protection that was asked for.
    /// Also returns whether the sandbox is new.
    pub async fn create_or_resume(&self, new: &NewSandbox, context: &Context) -> Result<(Sandbox, bool)> {
        if !new.or_resume {
            return Ok((self.create(new, context).await?, true));
        }
        let spec = &new.spec;
        let name = self.fit(spec, context)?.name.unwrap_or_default();
        let _lock = unless_cancelled(&context.cancel, self.lock_name(&name)).await?;
        let Some(sandbox) =
            unless_cancelled(&context.cancel, self.resume_named(&name, spec, context)).await?
        else {
            return Ok((self.create(new, context).await?, true));
        };
        if spec.network.is_some() || !spec.allowed_hosts.is_empty() {
            context.warn(format!("{name} exists already, and keeps the network that it was created with"));
        }
        if !spec.secrets.is_empty() || !spec.shares.is_empty() {
            context.warn(format!(
                "{name} exists already, and keeps the secrets and shares that it was created with"
            ));
        }
        Ok((sandbox, false))
    }

    /// Some providers allow twins, so two commands on this machine must not both find a name missing.
    pub(in crate::ops) async fn lock_name(&self, name: &str) -> Result<File> {
        let folder = self.state_folder.join("locks");
        create_private_folder(&folder)?;
        let file = File::create(folder.join(format!("{}@{name}", self.name)))?;
        let locking = tokio::task::spawn_blocking(move || file.lock().map(|()| file));
        Ok(locking.await.map_err(std::io::Error::from)??)
    }

    /// The sandbox of that name, once it is usable. `None` only if it is certain that there is none.
    async fn resume_named(&self, name: &str, spec: &Spec, context: &Context) -> Result<Option<Sandbox>> {
        let Some(listed) = self.find_named(name).await? else { return Ok(None) };
        // A list may lag, and a delete may be under way.
        let settling = async {
            let fresh = self.provider.get(&listed.id).await?.cleaned();
            self.settle(fresh, self.longest_wait(), context).await
        };
        let sandbox = match settling.await {
            Err(Error::NotFound) => return Ok(None),
            settled => settled?,
        };
        if spec.protect_git && !sandbox.protects_git {
            return Err(Error::Invalid("it exists, but was created without --protect-git".into()));
        }
        let verb = Verb::to_run(&sandbox);
        if sandbox.state.is_transitional() {
            return Err(self.gave_up(format!("it exists, but is {}", sandbox.state)));
        }
        let wakes_by_itself = verb.check(&sandbox).is_err() && sandbox.check_usable(true).is_ok();
        if sandbox.state == State::Running || wakes_by_itself {
            return Ok(Some(sandbox));
        }
        let Ok(consequence) = verb.check(&sandbox) else {
            return Err(Error::Failed(format!("it exists, but is {} and cannot be started", sandbox.state)));
        };
        if consequence.may_lose_files() {
            let problem = format!("it exists, but needs `sandbar {verb}` first ({consequence})");
            return Err(Error::Failed(problem));
        }
        context.progress(&format!("{} {name}", verb.ongoing()));
        self.change(&sandbox, verb).await?;
        Ok(Some(self.provider.get(&sandbox.id).await?.cleaned()))
    }

    pub(in crate::ops) async fn find_named(&self, name: &str) -> Result<Option<Sandbox>> {
        let mut named = Vec::new();
        let problems =
            self.each_page(|page| named.extend(page.into_iter().filter(|it| it.name == name))).await?;
        match (named.len(), problems.first()) {
            (0, Some(problem)) => Err(Error::Failed(format!("it is unknown whether it exists: {problem}"))),
            (0 | 1, _) => Ok(named.pop()),
            (many, _) => Err(Error::Invalid(format!("{many} sandboxes have that name; start one by its id"))),
        }
    }
}
