//! agent-sandbox's controller, the scheduler and the garbage collector, as one client of an API server.
//!
//! An image named `missing` cannot be pulled, and a pod whose command is `false` fails.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::node::Node;
use crate::behaviour::TOKEN;

/// A sandbox with this label is left as it is.
pub const SEEDED: &str = "seeded";

#[derive(Clone)]
pub struct Admin {
    pub client: reqwest::Client,
    pub url: String,
    pub namespace: String,
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn has_passed(time: &Value) -> bool {
    time.as_str().is_some_and(|time| time.parse::<Timestamp>().unwrap() <= Timestamp::now())
}

pub fn owner(kind: &str, object: &Value) -> Value {
    let version = "extensions.agents.x-k8s.io/v1beta1";
    json!([{ "apiVersion": version, "kind": kind, "name": name(object), "uid": object["metadata"]["uid"] }])
}

impl Admin {
    pub fn new(url: &str, namespace: &str) -> Self {
        #[expect(deprecated, reason = "it is the one that sandbar is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
        Self { client, url: url.into(), namespace: namespace.into() }
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let kind = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(TOKEN);
        let response = request.header("content-type", kind).body(body.to_string()).send().await;
        let response = response.map_err(|error| error.to_string())?;
        let is_success = response.status().is_success();
        let answer: Value = response.json().await.map_err(|error| error.to_string())?;
        if is_success { Ok(answer) } else { Err(answer.to_string()) }
    }

    /// `path` begins with a resource's plural.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let group = match path.split(['/', '?']).next().unwrap() {
            "pods" => "api/v1",
            "sandboxes" => "apis/agents.x-k8s.io/v1beta1",
            _ => "apis/extensions.agents.x-k8s.io/v1beta1",
        };
        self.send(method, &format!("/{group}/namespaces/{}/{path}", self.namespace), body).await
    }

    async fn all(&self, plural: &str) -> Result<Vec<Value>, String> {
        let mut items = self.call(Method::GET, plural, json!({})).await?["items"].as_array().unwrap().clone();
        items.retain(|item| item["metadata"]["labels"][SEEDED].is_null());
        Ok(items)
    }

    async fn delete(&self, plural: &str, object: &Value) -> Result<Value, String> {
        self.call(Method::DELETE, &format!("{plural}/{}", name(object)), json!({ "gracePeriodSeconds": 0 }))
            .await
    }

    async fn set_status(&self, plural: &str, object: &Value, status: Value) -> Result<(), String> {
        if status.as_object().unwrap().iter().any(|(key, value)| object["status"][key] != *value) {
            self.call(
                Method::PATCH,
                &format!("{plural}/{}/status", name(object)),
                json!({ "status": status }),
            )
            .await?;
        }
        Ok(())
    }

    /// A failure is tried again, as objects come and go under it.
    pub async fn control(self, node: Node) {
        loop {
            if let Err(problem) = self.reconcile(&node).await {
                println!("the controller: {problem}");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn reconcile(&self, node: &Node) -> Result<(), String> {
        let sandboxes = self.all("sandboxes").await?;
        let claims = self.all("sandboxclaims").await?;
        let pods = self.all("pods").await?;
        let is_owned_by =
            |sandbox: &Value, kind: &str| sandbox["metadata"]["ownerReferences"][0]["kind"] == kind;
        if let Some(claim) = claims.iter().find(|claim| claim["status"].is_null()) {
            return self
                .serve_claim(claim, sandboxes.iter().find(|it| is_owned_by(it, "SandboxWarmPool")))
                .await;
        }
        if let Some(pod) = pods
            .iter()
            .find(|pod| !sandboxes.iter().any(|it| it["metadata"]["uid"] == pod["metadata"]["labels"]["of"]))
        {
            node.stop(name(pod));
            return self.delete("pods", pod).await.map(drop);
        }
        for sandbox in &sandboxes {
            let claim = claims.iter().find(|claim| claim["status"]["sandbox"]["name"] == name(sandbox));
            if is_owned_by(sandbox, "SandboxClaim")
                && claim.is_none_or(|it| has_passed(&it["spec"]["lifecycle"]["shutdownTime"]))
            {
                self.delete("sandboxes", sandbox).await?;
            } else {
                self.run(sandbox, pods.iter().find(|pod| name(pod) == pod_name(sandbox)), node).await?;
            }
        }
        Ok(())
    }

    async fn serve_claim(&self, claim: &Value, warm: Option<&Value>) -> Result<(), String> {
        let Some(warm) = warm.filter(|_| claim["spec"]["env"].is_null()) else {
            let refusal =
                condition("Ready", false, "ReconcilerError", "the template does not allow variables", claim);
            return self.set_status("sandboxclaims", claim, json!({ "conditions": [refusal] })).await;
        };
        let adopted = json!({ "metadata": { "ownerReferences": owner("SandboxClaim", claim) } });
        self.call(Method::PATCH, &format!("sandboxes/{}", name(warm)), adopted).await?;
        self.set_status("sandboxclaims", claim, json!({ "sandbox": { "name": name(warm) } })).await
    }

    async fn run(&self, sandbox: &Value, pod: Option<&Value>, node: &Node) -> Result<(), String> {
        let is_suspended = sandbox["spec"]["operatingMode"] == "Suspended";
        let has_expired = has_passed(&sandbox["spec"]["shutdownTime"]);
        let (reason, message) = match pod.map(|pod| pod["status"]["phase"].as_str()) {
            _ if has_expired => ("SandboxExpired", "Sandbox has expired"),
            Some(_) if is_suspended => ("SandboxSuspended", "Sandbox is suspending"),
            None if is_suspended => ("SandboxSuspended", "Sandbox is suspended"),
            Some(Some("Running")) => ("DependenciesReady", "Pod is Ready"),
            Some(Some("Failed")) => ("PodFailed", "Pod failed"),
            _ => ("DependenciesNotReady", "Pod exists with phase: Pending"),
        };
        let conditions = [
            condition("Suspended", is_suspended && pod.is_none(), "Unimportant", "", sandbox),
            condition("Ready", reason == "DependenciesReady", reason, message, sandbox),
        ];
        self.set_status("sandboxes", sandbox, json!({ "conditions": conditions })).await?;
        match pod {
            Some(pod) if is_suspended || has_expired => {
                node.stop(name(pod));
                self.delete("pods", pod).await.map(drop)
            }
            None if !is_suspended && !has_expired => self.start_pod(sandbox, node).await,
            _ => Ok(()),
        }
    }

    async fn start_pod(&self, sandbox: &Value, node: &Node) -> Result<(), String> {
        let mut spec = sandbox["spec"]["podTemplate"]["spec"].clone();
        let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        for template in sandbox["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
            volumes.push(
                json!({ "name": name(template), "persistentVolumeClaim": { "claimName": name(template) } }),
            );
        }
        spec["volumes"] = volumes.into();
        spec["nodeName"] = self.namespace.clone().into();
        let container = spec["containers"][0].clone();
        let metadata = json!({ "name": pod_name(sandbox), "labels": { "of": sandbox["metadata"]["uid"] } });
        let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec });
        let pod = self.call(Method::POST, "pods?fieldValidation=Strict", pod).await?;
        let (phase, state) = if container["image"] == "missing" {
            (
                "Pending",
                json!({ "waiting": { "reason": "ImagePullBackOff", "message": "Back-off pulling image \"missing\"" } }),
            )
        } else if container["command"][0] == "false" {
            ("Failed", json!({ "terminated": { "reason": "Error", "exitCode": 1 } }))
        } else {
            node.start(name(&pod), &container);
            ("Running", json!({ "running": {} }))
        };
        let statuses = json!([{ "name": container["name"], "state": state, "image": container["image"] }]);
        self.set_status("pods", &pod, json!({ "phase": phase, "containerStatuses": statuses })).await
    }
}

fn pod_name(sandbox: &Value) -> &str {
    sandbox["metadata"]["annotations"]["agents.x-k8s.io/pod-name"].as_str().unwrap_or(name(sandbox))
}

pub fn condition(kind: &str, is_true: bool, reason: &str, message: &str, object: &Value) -> Value {
    json!({
        "type": kind, "status": if is_true { "True" } else { "False" }, "reason": reason, "message": message,
        "observedGeneration": object["metadata"]["generation"], "lastTransitionTime": "2026-01-01T00:00:00Z",
    })
}
