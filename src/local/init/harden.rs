//! Closes the ways out that namespaces leave open. Everything that the init starts inherits this.

use std::collections::BTreeMap;
use std::io;

use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// io_uring can open sockets behind the filter's back, and the kernel keyring holds the user's secrets.
const DENIED_CALLS: [libc::c_long; 4] =
    [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];

pub fn apply() -> io::Result<()> {
    // Shells have the init's uid, and could otherwise take its socket through /proc.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // On the host's network, abstract sockets such as X11's are reachable. Kernels before 6.12 ignore this.
    let scoped = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(|ruleset| ruleset.create());
    scoped.and_then(|ruleset| ruleset.restrict_self()).map_err(io::Error::other)?;
    seccompiler::apply_filter(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    // VM sockets reach the host from any network namespace.
    let is_vsock =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    let mut rules: BTreeMap<_, _> = DENIED_CALLS.map(|call| (call, Vec::new())).into();
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?]);
    let denial = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into()?)?.try_into()
}
