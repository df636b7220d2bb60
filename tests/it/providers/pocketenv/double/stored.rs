//! Variables, secrets, files, volumes, services, keys and backups.

use std::path::Path;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::xrpc::{Answer, Call, Refusal, internal, invalid, not_found, unimplemented};
use super::{Record, World, unseal};

fn owner<'a>(world: &'a mut World, id: &str) -> Result<&'a mut Record, Refusal> {
    world.records.iter_mut().find(|record| record.id == id).ok_or_else(|| not_found("Sandbox not found"))
}

fn holder<'a>(world: &'a mut World, kind: &str, id: &str) -> Result<(&'a mut Record, usize), Refusal> {
    let position = |record: &'a mut Record| {
        let index = record.rows(kind).iter().position(|row| row["id"] == id)?;
        Some((record, index))
    };
    world.records.iter_mut().find_map(position).ok_or_else(|| not_found("Not found"))
}

/// What a start does. Sealed values are opened only now. Files land below the machine's home.
pub fn apply(record: &mut Record) -> Option<()> {
    let machine = record.machine();
    if ["cloudflare", "sprites"].contains(&&*record.backend) {
        for row in record.rows("variable") {
            machine.set(row["name"].as_str()?, row["value"].as_str()?);
        }
        for row in record.rows("secret") {
            machine.set(row["name"].as_str()?, &unseal(&row["value"])?);
        }
    }
    for row in record.rows("file") {
        let path = machine.home().join(row["path"].as_str()?.trim_start_matches('/'));
        std::fs::create_dir_all(path.parent()?).ok()?;
        std::fs::write(path, unseal(&row["content"])?).ok()?;
    }
    for row in record.rows("port").clone() {
        record.open_port(row["port"].as_u64()?);
    }
    // Even those that run already.
    for index in 0..record.rows("service").len() {
        launch(record, index);
    }
    Some(())
}

/// A command that cannot start leaves the service stopped, and nobody is told.
fn launch(record: &mut Record, index: usize) {
    let service = &mut record.rows("service")[index];
    if service["command"] != "false" {
        service["status"] = "RUNNING".into();
        let name = service["name"].as_str().unwrap().to_owned();
        record.service_processes.push(name);
    }
}

/// Only its newest process is known.
fn halt(record: &mut Record, index: usize) {
    let service = &mut record.rows("service")[index];
    let name = service["name"].clone();
    if std::mem::replace(&mut service["status"], "STOPPED".into()) == "RUNNING"
        && let Some(newest) = record.service_processes.iter().rposition(|process| name == **process)
    {
        record.service_processes.remove(newest);
    }
}

/// Replaces a service's rows, and neither closes nor opens a port.
fn set_ports(record: &mut Record, index: usize, ports: &[Value]) {
    let service = record.rows("service")[index].clone();
    let rows = record.rows("port");
    rows.retain(|row| row["serviceId"] != service["id"]);
    for port in ports {
        let description = format!("Port {port} for service {}", service["name"].as_str().unwrap());
        rows.push(json!({ "port": port, "description": description, "serviceId": service["id"] }));
    }
}

pub fn rows(world: &mut World, kind: &str, call: &Call) -> Answer {
    let (unique, other) = match kind {
        "file" => ("path", "content"),
        "volume" => ("path", "name"),
        _ => ("name", "value"),
    };
    let field = |name: &str| call.text(&format!("/{kind}/{name}"));
    match call.method.to_lowercase().replace(kind, "").as_str() {
        "gets" => {
            let is_asked = |it: &&mut Record| call.parameter("sandboxId").ok().is_none_or(|id| id == it.id);
            let rows = world.records.iter_mut().filter(is_asked).flat_map(|record| record.rows(kind).clone());
            let shown = |row: Value| match kind {
                "secret" | "file" => json!({ "id": row["id"], unique: row[unique] }),
                _ => row,
            };
            call.page(&format!("{kind}s"), rows.map(shown).collect(), 20)
        }
        "add" => {
            let row = json!({ "id": world.new_id("row"), unique: field(unique)?, other: field(other)? });
            let rows = owner(world, field("sandboxId")?)?.rows(kind);
            if rows.iter().any(|old| old[unique] == row[unique]) {
                return Err(internal());
            }
            rows.push(row);
            world.agent().map(|()| Value::Null)
        }
        "update" => {
            let (record, index) = holder(world, kind, call.text("/id")?)?;
            let (row, value) = (&mut record.rows(kind)[index], field(other)?);
            row[unique] = field(unique)?.into();
            // The server looks a file's content up under the wrong id.
            if kind != "file" {
                row[other] = value.into();
            }
            Ok(Value::Null)
        }
        "delete" => {
            let (record, index) = holder(world, kind, call.parameter("id")?)?;
            record.rows(kind).remove(index);
            Ok(Value::Null)
        }
        _ => Err(unimplemented()),
    }
}

pub fn services(world: &mut World, call: &Call) -> Answer {
    if call.method == "getServices" {
        return Ok(json!({ "services": owner(world, call.parameter("sandboxId")?)?.rows("service") }));
    }
    if call.method == "addService" {
        let (id, name, command) =
            (world.new_id("row"), call.text("/service/name")?, call.text("/service/command")?);
        let record = owner(world, call.parameter("sandboxId")?)?;
        if record.rows("service").iter().any(|row| row["name"] == name) {
            return Err(internal());
        }
        let index = record.rows("service").len();
        let row =
            json!({ "id": id, "name": name, "command": command, "description": null, "status": "STOPPED" });
        record.rows("service").push(row);
        let ports = call.body["service"]["ports"].as_array().cloned().unwrap_or_default();
        set_ports(record, index, &ports);
        if record.status == "RUNNING" {
            launch(record, index);
            for port in ports.iter().filter_map(Value::as_u64) {
                record.open_port(port);
            }
        }
        return Ok(Value::Null);
    }
    world.wakeups += usize::from(call.method.contains("start"));
    let (record, index) = holder(world, "service", call.parameter("serviceId")?)?;
    match &*call.method {
        "updateService" => {
            record.rows("service")[index]["command"] = call.text("/service/command")?.into();
            if let Some(ports) = call.body["service"]["ports"].as_array() {
                set_ports(record, index, ports);
            }
        }
        "startService" if record.rows("service")[index]["status"] == "RUNNING" => {}
        "startService" | "restartService" => {
            halt(record, index);
            launch(record, index);
        }
        "stopService" => halt(record, index),
        "deleteService" => {
            halt(record, index);
            set_ports(record, index, &[]);
            record.rows("service").remove(index);
        }
        _ => return Err(unimplemented()),
    }
    Ok(Value::Null)
}

pub fn keys_and_backups(world: &mut World, call: &Call) -> Answer {
    let (kind, sealed) =
        if call.method.ends_with("SshKeys") { ("ssh", "privateKey") } else { ("tailscale", "authKey") };
    match &*call.method {
        "putSshKeys" | "putTailscaleAuthKey" => {
            call.text(&format!("/{sealed}"))?;
            *owner(world, call.text("/id")?)?.rows(kind) = vec![call.body.clone()];
            Ok(json!({}))
        }
        "getSshKeys" | "getTailscaleAuthKey" => {
            let rows = owner(world, call.parameter("id")?)?.rows(kind);
            let mut row = rows.first().cloned().ok_or_else(|| not_found("Not found"))?;
            row[sealed] = row["redacted"].take();
            Ok(row)
        }
        "getBackups" | "createBackup" | "restoreBackup" => backups(world, call),
        _ => Err(unimplemented()),
    }
}

/// The machine's home stands for the folder that is named.
fn backups(world: &mut World, call: &Call) -> Answer {
    let copy = |from: &Path, to: &Path| {
        assert!(Command::new("cp").arg("-aT").args([from, to]).status().unwrap().success());
    };
    let store = |record: &mut Record, id: &str| {
        record.backups.get_or_insert_with(|| tempfile::tempdir().unwrap()).path().join(id)
    };
    world.wakeups += usize::from(call.method != "getBackups");
    if call.method == "restoreBackup" {
        let id = call.text("/backupId")?;
        let (record, _) = holder(world, "backup", id)?;
        copy(&store(record, id), &record.machine().home());
        return Ok(Value::Null);
    }
    let id = world.new_id("backup");
    let record = owner(world, call.parameter("id")?)?;
    if record.backend != "cloudflare" {
        return Err(invalid("Sandbox provider does not support backup"));
    }
    if call.method == "getBackups" {
        // The queue has been worked off by the next look.
        let (answer, queued) =
            (json!({ "backups": record.rows("backup") }), std::mem::take(record.rows("queued")));
        record.rows("backup").extend(queued);
        return Ok(answer);
    }
    copy(&record.machine().home(), &store(record, &id));
    let (now, lifetime) = (Timestamp::now(), call.body["ttl"].as_i64().unwrap_or(3 * 86_400));
    record.rows("queued").push(json!({
        "id": id, "directory": call.text("/directory")?, "description": call.body["description"],
        "createdAt": now, "expiresAt": now + SignedDuration::from_secs(lifetime),
    }));
    Ok(Value::Null)
}
