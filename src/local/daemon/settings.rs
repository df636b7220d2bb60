//! Changes to a sandbox's keys, variables and allowed hosts. Each takes effect at once.

use super::network::check_loopback_port;
use super::sandboxes::Sandboxes;
use crate::local::Record;
use crate::local::orders::Order;
use crate::local::protocol::{Change, Keys};
use crate::model::{ANY_PUBLIC_HOST, Error, Field, Network, Result, Spec, did_you_mean, host_pattern};

impl Sandboxes {
    pub fn set_keys(&self, id: &str, keys: Keys) -> Result<()> {
        let Some(broker) = self.with_running(id, |running| running.services.broker.clone())? else {
            return Ok(());
        };
        let was_lacking = !broker.missing_keys().is_empty();
        broker.set_keys(keys);
        if was_lacking {
            self.announce_change();
        }
        Ok(())
    }

    pub async fn configure(&self, id: &str, change: Change) -> Result<()> {
        let _changing = self.lock(id).await;
        let mut record = self.store.get(id)?;
        let event = apply(change, &mut record).map_err(Error::Invalid)?;
        self.store.save(&record)?;
        self.store.log(id).write(event);
        let mut result = Ok(());
        if let Ok((machine, services)) = self.with_running(id, |it| (it.machine.clone(), it.services.clone()))
        {
            services.allow(&record.allowed_hosts, &machine).await;
            result = machine.order(Order::SetVariables { env: machine.variables(&record) }).await.map(drop);
        }
        self.announce_change();
        result
    }
}

/// Returns a line for the log.
fn apply(change: Change, record: &mut Record) -> Result<String, String> {
    match change {
        Change::SetVariable { name, value, is_readable } => {
            if let Some(secret) = record.secrets.iter().find(|it| it.env == name || it.url_env == name) {
                return Err(format!("the secret {} sets that, so that its key stays outside", secret.name));
            }
            let mut spec = Spec { env: record.env.clone(), ..Spec::default() };
            spec.set(Field::Env, &format!("{name}={value}"))?;
            record.env = spec.env;
            record.readable.remove(&name);
            record.readable.extend(is_readable.then(|| name.clone()));
            Ok(format!("set the variable {name}"))
        }
        Change::RemoveVariable { name } => {
            if record.env.remove(&name).is_none() {
                return Err("it has no variable of that name".into());
            }
            record.readable.remove(&name);
            Ok(format!("removed the variable {name}"))
        }
        Change::AllowHost { pattern } => {
            let pattern = host_pattern(&pattern)?;
            check_loopback_port(&pattern)?;
            let hosts = allowed_hosts(record)?;
            if !hosts.contains(&pattern) {
                hosts.push(pattern.clone());
            }
            Ok(format!("allowed {pattern}"))
        }
        Change::RemoveHost { pattern } => {
            let pattern = host_pattern(&pattern)?;
            let hosts = allowed_hosts(record)?;
            if !hosts.contains(&pattern) {
                return Err(format!(
                    "it is not in the list; {}",
                    did_you_mean(&pattern, hosts.iter().map(|it| &**it))
                ));
            }
            // An empty list allows every public host.
            if hosts.iter().all(|host| *host == pattern) {
                return Err(
                    "it is the last one; allow another first, or create one with --network none".into()
                );
            }
            hosts.retain(|host| *host != pattern);
            Ok(format!("stopped allowing {pattern}"))
        }
    }
}

/// Adding a host must never take others away.
fn allowed_hosts(record: &mut Record) -> Result<&mut Vec<String>, String> {
    if record.network != Network::Private {
        return Err(format!(
            "it was created with --network {}, so it has no allowed hosts",
            record.network.as_str()
        ));
    }
    if record.allowed_hosts.is_empty() {
        record.allowed_hosts.push(ANY_PUBLIC_HOST.into());
    }
    Ok(&mut record.allowed_hosts)
}
