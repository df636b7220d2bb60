//! Limits on one sandbox's CPU, memory and processes, through a cgroup v2 that the user may manage.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Access, access};
use tokio::process::Command;

use crate::model::{Error, Resources, Result};

const ROOT: &str = "/sys/fs/cgroup";
const MAX_PROCESSES: u32 = 4096;
const CPU_PERIOD_MICROSECONDS: f64 = 100_000.0;
/// The kernel takes no shorter share of a period.
const LEAST_CPUS: f64 = 0.01;
/// With less, not even a shell starts reliably.
const LEAST_MEMORY_BYTES: u64 = 32 << 20;
const REMOVAL_TRIES: u32 = 50;
const REMOVAL_PAUSE: Duration = Duration::from_millis(20);

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// `None` if there is nothing to limit.
    pub fn create(id: &str, limits: &Resources) -> Result<Option<Self>> {
        let mut settings = Vec::new();
        if let Some(cpus) = limits.cpus {
            let share = (cpus.max(LEAST_CPUS) * CPU_PERIOD_MICROSECONDS).round();
            settings.push(("cpu", format!("{share} {CPU_PERIOD_MICROSECONDS}")));
        }
        if limits.memory_bytes.is_some_and(|bytes| bytes < LEAST_MEMORY_BYTES) {
            return Err(Error::Invalid(format!(
                "--memory must be at least {} MiB",
                LEAST_MEMORY_BYTES >> 20
            )));
        }
        settings.extend(limits.memory_bytes.map(|bytes| ("memory", bytes.to_string())));
        if settings.is_empty() {
            return Ok(None);
        }
        settings.push(("pids", MAX_PROCESSES.to_string()));
        let controllers: Vec<_> = settings.iter().map(|(controller, _)| *controller).collect();
        let parent = delegated(&controllers).ok_or_else(|| {
            Error::Invalid(format!(
                "local cannot honour --cpu or --memory here, since no cgroup v2 is delegated to you with the \
                 controllers {}; the manual's page on local sandboxes says how to get one",
                controllers.join(", ")
            ))
        })?;
        let folder = parent.join(format!("sandbar-{id}"));
        // A daemon that was killed leaves it behind.
        let _ = fs::remove_dir(&folder);
        fs::create_dir(&folder)?;
        for (controller, limit) in settings {
            let written = fs::write(folder.join(format!("{controller}.max")), limit);
            written.inspect_err(|_| _ = fs::remove_dir(&folder))?;
        }
        if limits.memory_bytes.is_some() {
            // The file is missing where the kernel has no swap.
            let _ = fs::write(folder.join("memory.swap.max"), "0");
        }
        Ok(Some(Self(folder)))
    }

    /// The program joins before it runs, so nothing that it starts is outside.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"echo $$ > "$0" && exec "$@""#]).arg(self.0.join("cgroup.procs")).arg(program);
        command
    }

    /// Its last processes take a moment to leave.
    pub async fn remove(self) {
        for _ in 0..REMOVAL_TRIES {
            if fs::remove_dir(&self.0).is_ok() {
                return;
            }
            tokio::time::sleep(REMOVAL_PAUSE).await;
        }
    }
}

/// The nearest one above this process that it may add to, and whose children can have these controllers.
fn delegated(controllers: &[&str]) -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = Path::new(ROOT).join(memberships.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let enabling: String = controllers.iter().map(|controller| format!("+{controller} ")).collect();
    let is_usable = |folder: &&Path| {
        let is_writable = |name| access(folder.join(name), Access::WRITE_OK).is_ok();
        // Enabling only some controllers where there are processes would make the cgroup a threaded one.
        let is_empty = || fs::read(folder.join("cgroup.procs")).is_ok_and(|listed| listed.is_empty());
        ["", "cgroup.procs", "cgroup.subtree_control"].into_iter().all(is_writable)
            && (*folder == Path::new(ROOT) || is_empty())
            && fs::write(folder.join("cgroup.subtree_control"), &enabling).is_ok()
    };
    own.ancestors().take_while(|above| above.starts_with(ROOT)).find(is_usable).map(PathBuf::from)
}
