//! `sandbar pull` and `sandbar push`.

use anyhow::Result;

use super::{Subject, mention_skipped, of_sandbox, perform};
use crate::cli::Cli;
use crate::cli::output::{print_line, show_info};
use crate::ops::{Access, Pulled, WorkOp, WorkRequest};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// The branch to make or update. The default is sandbar/NAME
    #[arg(long, short)]
    branch: Option<String>,
    /// Also change your files, if all of the work applies cleanly
    #[arg(long)]
    apply: bool,
}

#[derive(clap::Args)]
pub struct PushArguments {
    #[arg(value_name = "REF")]
    reference: String,
    /// The branch to send. The default is the one that you are on
    #[arg(long, short)]
    branch: Option<String>,
}

pub async fn run(cli: &Cli, Arguments { subject, branch, apply }: Arguments) -> Result<()> {
    let request = subject.request(cli, WorkOp::Pull { branch, applies: apply }).await?;
    let pulled: Pulled = perform(cli, request, "pull").await?;
    mention_skipped(&pulled.work);
    show_info(pulled.describe());
    if let Some(branch) = &pulled.branch {
        match (apply, pulled.was_applied) {
            (true, true) => {
                show_info(format_args!("applied it to your files in {}", pulled.work.worktree().display()))
            }
            (true, false) => show_info("your files have all of it already"),
            (false, _) => {}
        }
        print_line(branch)?;
    }
    Ok(())
}

pub async fn push(cli: &Cli, PushArguments { reference, branch }: PushArguments) -> Result<()> {
    let work = of_sandbox(cli, &cli.find(&reference, Access::Changes).await?)?;
    let reference = work.reference();
    let request = WorkRequest { work, op: WorkOp::Push { branch }, uses_rescued: false };
    for report in perform::<Vec<String>>(cli, request, "push to").await? {
        show_info(format_args!("{reference}: {report}"));
    }
    Ok(())
}
