//! `sandbar fork` and `sandbar move`.

use anyhow::{Context, Result};

use super::{Subject, choose_names, find, have_watched, may_send_included, of_sandbox, perform, survey};
use crate::cli::create_options::{Options, split_place};
use crate::cli::lifecycle::ask_to_go_ahead;
use crate::cli::output::{print_line, show_info};
use crate::cli::setup::find_preset;
use crate::cli::{Cli, create};
use crate::ops::{Access, Fork, Op, Target, Work, WorkOp, WorkRequest};
use crate::session::script::PaneRequest;

#[derive(clap::Args)]
pub struct ForkArguments {
    #[command(flatten)]
    subject: Subject,
    /// Where to create the new sandbox, and its name
    #[arg(value_name = "ACCOUNT[/NAME]")]
    place: String,
    #[command(flatten)]
    pub options: Options,
}

#[derive(clap::Args)]
pub struct MoveArguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// Where to create the new sandbox, and its name
    #[arg(value_name = "ACCOUNT[/NAME]")]
    place: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    pub options: Options,
}

pub async fn fork(cli: &Cli, ForkArguments { subject, place, options }: ForkArguments) -> Result<()> {
    Access::Changes.permit(cli.is_read_only)?;
    let work = find(cli, &subject.reference).await?;
    let op = plan(cli, &work, &place, &options, false).await?;
    let new: Box<Target> =
        perform(cli, WorkRequest { work, op, uses_rescued: subject.rescued }, "fork").await?;
    announce(cli, &new).await
}

pub async fn relocate(
    cli: &Cli,
    MoveArguments { reference, place, yes, options }: MoveArguments,
) -> Result<()> {
    let old = cli.find(&reference, Access::Changes).await?;
    let work = of_sandbox(cli, &old)?;
    let op = plan(cli, &work, &place, &options, true).await?;
    let request = |op| WorkRequest { work: work.clone(), op, uses_rescued: false };
    let listing = Box::new(request(WorkOp::ListLeftBehind));
    let outcome = cli.perform_slow(Op::Work(listing), old.reference(), &Default::default()).await;
    let left_behind: Vec<String> =
        outcome.with_context(|| format!("cannot move {}", old.reference()))?.take()?;
    show_info(format_args!("{} will be deleted. What stays behind, and is lost:", old.reference()));
    for line in left_behind {
        show_info(format_args!("  {line}"));
    }
    if !yes {
        ask_to_go_ahead()?;
    }
    let new: Box<Target> = perform(cli, request(op), "move").await?;
    cli.panes().ask_if_running(PaneRequest::Forget { sandbox: old.key() }).await;
    show_info(format_args!("moved {} to {}", old.reference(), new.reference()));
    announce(cli, &new).await
}

async fn plan(cli: &Cli, work: &Work, place: &str, options: &Options, is_move: bool) -> Result<WorkOp> {
    let (account, name) = split_place(place);
    let account = cli.fleet.account(account)?;
    let preset = options
        .preset
        .as_deref()
        .or(work.preset())
        .map(|it| find_preset(&cli.config.presets, it))
        .transpose()?;
    let mut spec = options.spec(name, &cli.fleet.environment)?;
    // The worktree may be gone though its repository is not.
    let mut origin = survey(cli, work.worktree()).await.unwrap_or_default();
    // A move takes the branch along with the name.
    origin.taken_names.retain(|name| !is_move || *name != work.name);
    if spec.name.is_none() {
        spec.name = choose_names(&work.name_for_fork(), 1, &origin, &account).await.pop();
    }
    let mut fork =
        Fork { account: account.name.clone(), spec, preset: preset.cloned(), sends_included: false, is_move };
    fork.full_spec(work, &account)?;
    fork.sends_included = may_send_included(&origin, &account, options)?;
    Ok(WorkOp::Fork(fork.into()))
}

async fn announce(cli: &Cli, new: &Target) -> Result<()> {
    create::mention_risks(new);
    have_watched(cli, new).await;
    Ok(print_line(new.reference())?)
}
