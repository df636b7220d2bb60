//! The table of tools, in the order in which they are listed.

use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::calls::Call;
use super::{State, files, panes, sandboxes, work};

type Handler = dyn Fn(Rc<State>, Value, CancellationToken) -> LocalBoxFuture<'static, Result<Value>>;

pub struct Definition {
    pub tool: Tool,
    pub is_read_only: bool,
    pub call: Box<Handler>,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// It changes something, and loses nothing.
    Adds,
    /// Doing it twice is the same as once.
    Ends,
    /// It runs whatever it is given, which may also reach the network.
    Runs,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
#[serde(deny_unknown_fields)]
struct ReadOutput {
    /// The `next_cursor` of an earlier result.
    cursor: String,
}

#[rustfmt::skip]
pub fn all() -> Vec<Definition> {
    use Effect::*;
    vec![
        tool("list_sandboxes", Reads, sandboxes::list, "List the sandboxes of every account, each with its agent's state."),
        tool("create_sandbox", Adds, sandboxes::create, "Create a sandbox. With a preset and a prompt, start a coding agent on that task."),
        tool("task", Adds, work::task, "Start a coding agent on a task, in a new sandbox with a copy of the current repository. Then use wait, diff and pull."),
        tool("diff", Reads, work::diff, "Show what a sandbox has changed in its copy of the repository, as a patch in `output`."),
        tool("pull", Adds, work::pull, "Make a branch in the user's repository of a sandbox's work, even if the sandbox is gone. It changes none of their files."),
        tool("start_sandbox", Adds, sandboxes::start, "Start a stopped sandbox, or resume a paused one."),
        tool("stop_sandbox", Ends, sandboxes::stop, "Stop a sandbox that was created here. On some providers that loses its files."),
        tool("delete_sandbox", Ends, sandboxes::delete, "Delete a sandbox that was created here, with its files."),
        tool("list_endpoints", Reads, sandboxes::endpoints, "List a sandbox's ports and their URLs."),
        tool("exec", Runs, sandboxes::exec, "Run a shell line in a sandbox. Returns its status, and its stdout and stderr as `output`."),
        tool("list_files", Reads, files::list, "List a folder in a sandbox."),
        tool("read_file", Reads, files::read, "Read a text file in a sandbox, as `output`."),
        tool("write_file", Ends, files::write, "Write a text file in a sandbox, replacing any that is there."),
        tool("list_panes", Reads, panes::list, "List the panes, each with its state: working, waiting, done, failed, quiet, exited or unwatched."),
        tool("spawn", Runs, panes::spawn, "Open a pane in a sandbox, with a shell or a command. It outlasts this server."),
        tool("send", Runs, panes::send, "Paste text into a pane and press Enter. Refused while the pane asks a question."),
        tool("press", Runs, panes::press, "Press keys in a pane. This is how a question is answered, so read the screen first."),
        tool("screen", Reads, panes::screen, "Read a pane's screen, as `output`."),
        tool("wait", Reads, panes::wait, "Wait until a pane is no longer working, has a certain state or shows some text. With `timed_out`, call it again."),
        tool("close", Ends, panes::close, "Close a pane that was opened here, and end its shell."),
        read_output(),
    ]
}

fn describe<A: JsonSchema + 'static>(name: &'static str, effect: Effect, description: &'static str) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .destructive(matches!(effect, Effect::Ends | Effect::Runs))
        .idempotent(matches!(effect, Effect::Reads | Effect::Ends))
        .open_world(matches!(effect, Effect::Adds | Effect::Runs));
    Tool::new(name, description, JsonObject::new()).with_input_schema::<A>().with_annotations(annotations)
}

fn parse<A: DeserializeOwned>(arguments: Value) -> Result<A> {
    serde_json::from_value(arguments).context("the arguments are wrong")
}

fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    effect: Effect,
    run: impl AsyncFn(&State, A, &Call) -> Result<Value> + Copy + 'static,
    description: &'static str,
) -> Definition {
    let call = move |state: Rc<State>, arguments, cancelled| {
        let starting = async move {
            let arguments = parse(arguments)?;
            let own = state.clone();
            let work = async move |call: Rc<Call>| run(&own, arguments, &call).await;
            state.calls.start(work, &cancelled).await
        };
        starting.boxed_local()
    };
    Definition {
        tool: describe::<A>(name, effect, description),
        is_read_only: effect == Effect::Reads,
        call: Box::new(call),
    }
}

fn read_output() -> Definition {
    let description = "Get more of a result that has `next_cursor`, waiting for it if it is still running.";
    let call = |state: Rc<State>, arguments, _| {
        async move { state.calls.go_on(&parse::<ReadOutput>(arguments)?.cursor).await }.boxed_local()
    };
    Definition {
        tool: describe::<ReadOutput>("read_output", Effect::Reads, description),
        is_read_only: true,
        call: Box::new(call),
    }
}
