//! Listing, creating, the verbs, commands and ports.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::xrpc::{Answer, Call, Refusal, internal, invalid, not_found};
use super::{DID, HANDLE, Record, Shared, World, stored, unseal};

const TEMPLATES: [&str; 4] = ["openclaw", "claude-code", "codex", "opencode"];
pub const CODE_SERVER_PORT: u64 = 1024;

fn view(record: &Record) -> Value {
    let size = |amount: u32| (record.status != "INITIALIZING").then_some(amount);
    json!({
        "id": record.id, "name": record.name, "provider": record.backend, "baseSandbox": record.template,
        "status": record.status, "displayName": null, "description": null, "logo": null, "readme": null,
        "uri": format!("at://{DID}/io.pocketenv.sandbox/{}", record.id), "installs": 0,
        "vcpus": size(2), "memory": size(8), "disk": size(16), "createdAt": format!("{:.3}", record.created_at),
    })
}

pub fn list(world: &World, call: &Call) -> Answer {
    let is_known = [DID, HANDLE].contains(&call.parameter("did")?);
    let owned = world.records.iter().rev().filter(|record| is_known && record.has_owner);
    call.page("sandboxes", owned.map(view).collect(), 30)
}

fn target<'a>(world: &'a mut World, call: &Call) -> Result<&'a mut Record, Refusal> {
    let record = world.find(call.parameter("id")?).filter(|record| record.has_owner);
    record.ok_or(Refusal(404, "SandboxNotFound", "Sandbox not found".into()))
}

pub fn handle(world: &mut World, call: &Call) -> Answer {
    match &*call.method {
        "getSandboxes" => {
            call.page("sandboxes", TEMPLATES.map(|name| json!({ "id": name, "name": name })).into(), 30)
        }
        "getSandbox" => Ok(world.find(call.parameter("id")?).map_or(json!({}), |record| {
            let mut sandbox = view(record);
            sandbox["repo"] = json!(record.repo);
            // The backend is ready by the next look.
            record.status = record.status.replace("INITIALIZING", "RUNNING");
            json!({ "sandbox": sandbox })
        })),
        "createSandbox" => create(world, call),
        "putPreferences" => put_preferences(world, call),
        "startSandbox" => {
            world.wakeups += 1;
            start(target(world, call)?, call)
        }
        "stopSandbox" => Ok(stop(target(world, call)?)),
        "deleteSandbox" => {
            let record = target(world, call)?;
            record.end_processes();
            let id = record.id.clone();
            world.records.retain(|record| record.id != id);
            Ok(json!({}))
        }
        "getExposedPorts" => {
            let ports = world.find(call.parameter("id")?).map(|record| record.rows("port").clone());
            Ok(json!({ "ports": ports.unwrap_or_default() }))
        }
        "exposePort" | "exposeVscode" | "unexposePort" => ports(world, call),
        _ => stored::keys_and_backups(world, call),
    }
}

fn create(world: &mut World, call: &Call) -> Answer {
    let template = call.text("/base")?.rsplit('/').next().unwrap_or_default();
    let (backend, repo) = (call.text("/provider").unwrap_or("cloudflare"), call.text("/repo").ok());
    if call.body.get("envs").or(call.body.get("secrets")).is_some() {
        return Err(invalid("Lexicon not found"));
    }
    world.wakeups += 1;
    let reply = |record: &Record| json!({ "id": record.id, "name": record.name, "provider": backend });
    let is_twin = |it: &&mut Record| repo.is_some() && it.repo.as_deref() == repo && it.template == template;
    if let Some(twin) = world.records.iter_mut().find(is_twin) {
        return start(twin, call).map(|_| reply(twin));
    }
    let offered = if backend == "cloudflare" { &TEMPLATES[..] } else { &TEMPLATES[..1] };
    let credentials = credentials(backend, &call.body)?.filter(|_| offered.contains(&template));
    let failure = Refusal(502, "SandboxProviderError", "Failed to create sandbox with the provider".into());
    let (credentials, has_owner) = (credentials.ok_or(failure)?, world.has_user_row);
    let name = format!("quiet-otter-{:04}", world.ids);
    let record = world.add(&name, backend);
    (record.template, record.credentials, record.has_owner) = (template.into(), credentials, has_owner);
    if backend == "cloudflare" {
        (record.repo, record.keeps_alive) = (repo.map(String::from), call.body["keepAlive"] == true);
        record.clones.extend(record.repo.clone());
    } else {
        record.status = "INITIALIZING".into();
    }
    let reply = reply(record);
    world.agent().map(|()| reply)
}

/// `None` if a field or its hint is missing, or a sealed one does not open.
fn credentials(backend: &str, body: &Value) -> Result<Option<HashMap<String, String>>, Refusal> {
    let (sealed, plain): (&[(&str, &str)], &[&str]) = match backend {
        "cloudflare" => (&[], &[]),
        "daytona" => (&[("daytonaApiKey", "redactedDaytonaApiKey")], &["daytonaOrganizationId"]),
        "deno" => (&[("denoDeployToken", "redactedDenoDeployToken")], &[]),
        "vercel" => (&[("vercelApiToken", "redactedVercelApiToken")], &["vercelProjectId", "vercelTeamId"]),
        "sprites" => (&[("spriteToken", "redactedSpriteToken")], &[]),
        "modal" => (
            &[("modalTokenId", "redactedModalTokenId"), ("modalTokenSecret", "redactedModalTokenSecret")],
            &[],
        ),
        "e2b" => (&[("e2bApiKey", "redactedE2bApiKey")], &[]),
        "hopx" => (&[("hopxApiKey", "redactedHopxApiKey")], &[]),
        "runloop" => (&[("runloopApiKey", "redactedRunloopApiKey")], &[]),
        "blaxel" => return Err(Refusal(403, "SandboxProviderError", "only for test accounts".into())),
        _ => return Err(invalid("Input/provider must be one of the known ones")),
    };
    let text = |field: &str| body[field].as_str().filter(|text| !text.is_empty()).map(String::from);
    let opened =
        sealed.iter().map(|&(field, hint)| Some((field.into(), text(hint).and(unseal(&body[field]))?)));
    Ok(opened.chain(plain.iter().map(|&field| Some((field.into(), text(field)?)))).collect())
}

fn put_preferences(world: &mut World, call: &Call) -> Answer {
    world.agent()?;
    let id = call.text("/sandboxId")?;
    if call.text("/preferences/0/$type")? != "io.pocketenv.sandbox.defs#sandboxDetailsPref" {
        return Ok(Value::Null);
    }
    let (name, repo) = (call.text("/preferences/0/name").ok(), call.text("/preferences/0/repo").ok());
    if world.records.iter().any(|record| record.id != id && Some(&*record.name) == name) {
        return Err(internal());
    }
    for record in world.records.iter_mut().filter(|record| record.id == id) {
        record.name = name.unwrap_or(&record.name).to_owned();
        record.repo = repo.map(String::from).or(record.repo.take());
    }
    Ok(Value::Null)
}

fn start(record: &mut Record, call: &Call) -> Answer {
    if record.status == "INITIALIZING" {
        return Err(internal());
    }
    (record.status, record.keeps_alive) = ("RUNNING".into(), call.body["keepAlive"] == true);
    record.clones.extend(record.repo.clone().into_iter().chain(call.text("/repo").ok().map(String::from)));
    stored::apply(record).ok_or_else(internal)?;
    Ok(json!({}))
}

fn stop(record: &mut Record) -> Value {
    if record.backend != "sprites" {
        record.end_processes();
    }
    if !["daytona", "sprites", "hopx"].contains(&&*record.backend) {
        record.machine = None;
    }
    for service in record.rows("service").iter_mut() {
        service["status"] = "STOPPED".into();
    }
    record.status = "STOPPED".into();
    json!({})
}

pub async fn exec(world: &Shared, call: &Call) -> Answer {
    let (backend, machine, command_shell) = {
        let mut world = world.lock();
        world.wakeups += 1;
        let record = target(&mut world, call)?;
        if record.backend == "cloudflare" && record.status != "RUNNING" {
            return Err(internal());
        }
        (record.backend.clone(), record.machine(), record.command_shell.clone())
    };
    let _turn = if backend == "cloudflare" { Some(command_shell.lock().await) } else { None };
    let command = call.text("/command")?;
    let (shell, line) = match &*backend {
        "cloudflare" => ("bash", format!("{command}\nstatus=$?; printf . >&2; exit $status")),
        "daytona" => ("sh", format!("exec 2>&1; {command}")),
        "deno" | "vercel" => ("sh", command.into()),
        "e2b" | "blaxel" => ("bash", format!("bash -c {command}")),
        "runloop" => ("bash", format!("bash -c \"{command}\"")),
        _ => ("bash", command.into()),
    };
    let mut output =
        machine.command(&[shell, "-c", &line]).spawn().unwrap().wait_with_output().await.unwrap();
    // All commands share one shell there, which `exit` and `exec` end. E2B's SDK throws on a failure.
    let ended_the_shell = backend == "cloudflare" && output.stderr.pop() != Some(b'.');
    if ended_the_shell || (backend == "e2b" && !output.status.success()) {
        return Err(internal());
    }
    let mut answer =
        json!({ "stdout": String::from_utf8_lossy(&output.stdout), "exitCode": output.status.code() });
    if backend != "daytona" {
        answer["stderr"] = String::from_utf8_lossy(&output.stderr).into();
    }
    Ok(answer)
}

pub fn preview_url(port: u64) -> String {
    format!("https://{port}-0123456789abcdef0123456789abcdef-openclaw.pocketenv.test/")
}

fn ports(world: &mut World, call: &Call) -> Answer {
    let is_withdrawal = call.method == "unexposePort";
    let port = match (&*call.method, call.body["port"].as_u64()) {
        ("exposeVscode", _) => CODE_SERVER_PORT,
        (_, Some(port @ 1024..=65535)) if port > 1024 || is_withdrawal => port,
        _ => return Err(invalid("Input/port is out of range")),
    };
    world.agent()?;
    world.wakeups += 1;
    let fails = world.fails_to_expose;
    let record = target(world, call).map_err(|_| not_found("Sandbox not found"))?;
    let has_urls = record.backend == "cloudflare";
    let rows = record.rows("port");
    match rows.iter().position(|row| row["port"] == port) {
        _ if is_withdrawal && port == 3000 => Err(internal()),
        _ if is_withdrawal => {
            rows.retain(|row| row["port"] != port);
            record.open_ports.retain(|&open| open != port);
            Ok(Value::Null)
        }
        Some(index) if port == CODE_SERVER_PORT => {
            Ok(json!({ "previewUrl": rows[index]["previewUrl"].as_str().unwrap_or_default() }))
        }
        Some(_) => Err(internal()),
        None => {
            rows.push(json!({ "port": port, "description": call.body["description"] }));
            if has_urls && !fails && port != 3000 {
                record.open_port(port);
            }
            let url = record.open_ports.contains(&port).then(|| preview_url(port));
            if port == 3000 { Err(internal()) } else { Ok(json!({ "previewUrl": url })) }
        }
    }
}
