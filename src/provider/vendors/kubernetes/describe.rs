//! A sandbox as the rest of sandbar sees it, from its object, its claim and its pod.

use super::wire::{self, Claim, Pod, Quantity, condition};
use crate::model::{
    Capabilities, Consequence, Deadline, Exec, Fact, Reattach, Resources, Sandbox, Shells, State, Touch,
    Verb, abridge,
};

/// The keys of a sandbox's memo.
pub const UID: &str = "uid";
pub const POD: &str = "pod";
pub const CONTAINER: &str = "container";
pub const CLAIM: &str = "claim";
pub const CLAIM_UID: &str = "claim-uid";
pub const RUNTIME: &str = "runtime";
/// The label of the fact that says why it is not running.
pub const REASON: &str = "reason";

const IMAGE_FAILURES: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const OTHER_FAILURES: [&str; 4] =
    ["CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// Why a pod is not running. The controller passes none of this on.
#[derive(Clone, PartialEq)]
pub struct Trouble {
    text: String,
    is_failure: bool,
}

impl Trouble {
    pub fn of(Pod { status, .. }: &Pod) -> Option<Self> {
        let explain =
            |reason: &str, message: &str| abridge(format!("{reason}: {message}").trim_end_matches(": "));
        let failure = |text| Some(Self { text, is_failure: true });
        if let Some(reason) = &status.reason {
            return failure(explain(reason, status.message.as_deref().unwrap_or_default()));
        }
        for container in status.init_container_statuses.iter().chain(&status.container_statuses) {
            match (&container.state.waiting, &container.state.terminated) {
                (Some(it), _) if IMAGE_FAILURES.contains(&&*it.reason) => {
                    let remedy = "check the image's name, and that the cluster may pull it";
                    return failure(format!("{}; {remedy}", explain(&it.reason, &it.message)));
                }
                (Some(it), _) if OTHER_FAILURES.contains(&&*it.reason) => {
                    return failure(explain(&it.reason, &it.message));
                }
                (_, Some(it)) if it.exit_code != 0 => {
                    return failure(explain(
                        &format!("{} with status {}", it.reason, it.exit_code),
                        &it.message,
                    ));
                }
                _ => {}
            }
        }
        // A node may yet come.
        let unscheduled = condition(&status.conditions, "PodScheduled").filter(|it| it.status == "False");
        unscheduled.map(|it| Self { text: explain(&it.reason, &it.message), is_failure: false })
    }
}

impl wire::Sandbox {
    pub fn is_suspended(&self) -> bool {
        self.spec.operating_mode.as_deref() == Some("Suspended")
    }

    /// `None` until the controller has seen the latest change.
    pub fn ready_condition(&self) -> Option<&wire::Condition> {
        let ready = condition(&self.status.conditions, "Ready");
        ready.filter(|it| {
            it.observed_generation.is_none() || it.observed_generation >= self.metadata.generation
        })
    }

    pub fn state(&self) -> State {
        if self.metadata.deletion_timestamp.is_some() {
            return State::Deleting;
        }
        let Some(ready) = self.ready_condition() else {
            return if self.is_suspended() { State::Stopping } else { State::Starting };
        };
        let suspended = condition(&self.status.conditions, "Suspended");
        let has_pod =
            suspended.is_some_and(|it| it.status != "True") || ready.message.ends_with("suspending");
        match ready.reason.as_str() {
            _ if ready.status == "True" => State::Running,
            "DependenciesNotReady" => State::Starting,
            "SandboxSuspended" if has_pod => State::Stopping,
            "SandboxSuspended" | "SandboxExpired" | "PodSucceeded" => State::Stopped,
            "PodFailed" | "ReconcilerError" | "MultiplePods" => State::Failed,
            other => State::Unknown(other.to_owned()),
        }
    }

    pub fn needs_its_pod(&self) -> bool {
        matches!(self.state(), State::Starting | State::Failed)
    }

    /// One that waits in a warm pool is nobody's yet.
    pub fn is_in_pool(&self) -> bool {
        self.metadata.owner("SandboxWarmPool").is_some() && self.claim().is_none()
    }

    fn caution(&self) -> Option<&'static str> {
        let pod = &self.spec.pod_template.spec;
        let cautions = [
            ("privileged", pod.containers.iter().any(|it| it.security_context.privileged)),
            ("node's files", pod.volumes.iter().any(|it| it.host_path.is_some())),
            ("node's processes", pod.host_pid),
            ("host network", pod.host_network),
        ];
        cautions.into_iter().find(|(_, applies)| *applies).map(|(caution, _)| caution)
    }

    /// A claim's deadline is not copied to its sandbox, and deletes that whatever its policy says.
    fn deadline(&self, claim: Option<&Claim>, state: &State) -> Option<Deadline> {
        let of_claim = claim
            .and_then(|it| it.spec.lifecycle.shutdown_time)
            .map(|at| Deadline { at, then: Verb::Delete });
        let then =
            if self.spec.shutdown_policy.as_deref() == Some("Delete") { Verb::Delete } else { Verb::Stop };
        let own = self.spec.shutdown_time.filter(|_| then == Verb::Delete || *state != State::Stopped);
        of_claim.into_iter().chain(own.map(|at| Deadline { at, then })).min_by_key(|deadline| deadline.at)
    }

    pub fn describe(&self, claim: Option<&Claim>, trouble: Option<&Trouble>) -> Sandbox {
        let trouble = trouble.filter(|_| self.needs_its_pod());
        let state = if trouble.is_some_and(|it| it.is_failure) { State::Failed } else { self.state() };
        let said = self.ready_condition().filter(|_| state != State::Running).map(|it| abridge(&it.message));
        let pod = &self.spec.pod_template.spec;
        let container = pod.containers.first().cloned().unwrap_or_default();
        let amount = |quantity: Option<Quantity>| quantity?.0;
        let wire::Resources { limits, requests } = container.resources;
        let disk = self.spec.volume_claim_templates.first();
        let has_volume = disk.is_some() || pod.volumes.iter().any(|it| it.persistent_volume_claim.is_some());
        let mut memo = vec![
            (UID, self.metadata.uid.clone()),
            (POD, self.pod_name().into()),
            (CONTAINER, container.name),
        ];
        memo.extend(
            self.claim().iter().flat_map(|it| [(CLAIM, it.name.clone()), (CLAIM_UID, it.uid.clone())]),
        );
        memo.extend(pod.runtime_class_name.clone().map(|name| (RUNTIME, name)));
        let mut labels = self.metadata.labels.clone();
        labels.extend(claim.iter().flat_map(|claim| claim.metadata.labels.clone()));
        Sandbox {
            id: self.metadata.name.clone(),
            name: self.claim().map_or(&self.metadata.name, |claim| &claim.name).clone(),
            image: container.image,
            created_at: claim.map_or(&self.metadata, |claim| &claim.metadata).creation_timestamp,
            deadline: self.deadline(claim, &state),
            resources: Resources {
                cpus: amount(limits.cpu.or(requests.cpu)),
                memory_bytes: amount(limits.memory.or(requests.memory)).map(|bytes| bytes as u64),
                disk_bytes: amount(disk.and_then(|it| it.spec.resources.requests.storage))
                    .map(|bytes| bytes as u64),
            },
            labels,
            facts: Fact::known([
                (REASON, trouble.map(|it| it.text.clone()).or(said)),
                ("pool", claim.map(|it| it.spec.warm_pool_ref.name.clone())),
                (RUNTIME, pod.runtime_class_name.clone()),
            ]),
            caution: self.caution(),
            capabilities: Capabilities {
                stop: Some(if has_volume { Consequence::KeepsOnlyVolumes } else { Consequence::LosesFiles }),
                delete: Some(Consequence::LosesFiles),
                extend: true,
                shells: Some(Shells { reattach: Reattach::ThroughTmux, ..Shells::default() }),
                // Each one is in the cluster's audit log.
                exec: Some(Exec { stdin: true, exact_output: true, touch: Touch::Recorded }),
                tunnel: true,
                logs: Some(Touch::Free),
                ..Capabilities::default()
            },
            memo: memo.into_iter().collect(),
            state,
            ..Sandbox::default()
        }
    }
}
