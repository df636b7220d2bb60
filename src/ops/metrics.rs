//! What a sandbox uses: by its provider's figures, or else by its kernel's.

use crate::fleet::Account;
use crate::model::{Error, Metrics, Result, Sandbox, Touch};

/// Prints `FILE:LINE`, with the clock and the CPU counters twice. Each cgroup version lacks the other's files.
const SCRIPT: &str = r#"
c=/sys/fs/cgroup
cpu() { grep -s -e '^[0-9]' -e '^usage_usec ' -e '^cpu ' /proc/uptime $c/cpu.stat $c/cpuacct/cpuacct.usage /proc/stat; }
cpu; sleep 0.5 2>/dev/null || sleep 1; cpu
grep -s -e '^[0-9]' -e 'inactive_file ' -e '^Mem' /proc/meminfo $c/memory.current $c/memory.max $c/memory.stat \
  $c/memory/memory.usage_in_bytes $c/memory/memory.limit_in_bytes $c/memory/memory.stat
[ -e $c/memory/release_agent ] && echo root:1
exit 0
"#;
/// `/proc/stat` counts in hundredths of a second on every architecture that sandboxes run on.
const TICKS_PER_SECOND: f64 = 100.0;
/// How the first cgroup version says that there is no limit.
const UNLIMITED_BYTES: f64 = 1e18;

/// What reading a sandbox's figures does to it, if they can be read.
pub fn metrics_touch(sandbox: &Sandbox) -> Option<Touch> {
    sandbox.capabilities.metrics.or(sandbox.capabilities.exec.map(|exec| exec.touch))
}

impl Account {
    pub async fn metrics(&self, sandbox: &Sandbox) -> Result<Metrics> {
        sandbox.check_usable(metrics_touch(sandbox).is_some())?;
        if sandbox.capabilities.metrics.is_some() {
            return self.provider.metrics(sandbox).await;
        }
        let metrics =
            Counters(&self.read_out(sandbox, SCRIPT).await?).metrics(sandbox.resources.memory_bytes);
        if metrics.cpu_percent.is_none() && metrics.memory_bytes.is_none() {
            return Err(Error::Failed("it has neither a cgroup nor /proc to read".into()));
        }
        Ok(metrics)
    }
}

struct Counters<'a>(&'a str);

impl Counters<'_> {
    /// The numbers on each line that follow this label, such as `memory.stat:inactive_file`.
    fn rows(&self, label: &str) -> impl Iterator<Item = Vec<f64>> {
        let rests = self.0.lines().filter_map(move |line| Some(line.split_once(label)?.1));
        let number = |word: &str| word.parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
        rests.map(move |rest| rest.split_whitespace().map_while(number).collect())
    }

    fn first(&self, label: &str) -> Option<f64> {
        self.rows(label).next()?.first().copied()
    }

    /// How much the sum of some columns grew between the two readings.
    fn growth(&self, label: &str, columns: &[usize]) -> Option<f64> {
        let mut sums = self.rows(label).map(|row| columns.iter().map(|&it| row.get(it)).sum::<Option<f64>>());
        let before = sums.next()??;
        let after = sums.next()??;
        (after >= before).then_some(after - before)
    }

    fn metrics(&self, given_bytes: Option<u64>) -> Metrics {
        let elapsed = self.growth("/proc/uptime:", &[0]).filter(|&seconds| seconds > 0.0);
        let percent = |busy_seconds: Option<f64>| Some(100.0 * busy_seconds? / elapsed?);
        let used = self.first("memory.current:").or(self.first("memory.usage_in_bytes:"));
        if let Some(used) = used.filter(|_| self.first("root:").is_none()) {
            let busy = self.growth("cpu.stat:usage_usec", &[0]).map(|microseconds| microseconds / 1e6);
            let busy = busy.or(self.growth("cpuacct.usage:", &[0]).map(|nanoseconds| nanoseconds / 1e9));
            // The kernel drops these cached files before it refuses memory.
            let cache = self.first(":total_inactive_file").or(self.first(":inactive_file")).unwrap_or(0.0);
            let limit = self.first("memory.max:").or(self.first("memory.limit_in_bytes:"));
            return Metrics {
                cpu_percent: percent(busy),
                memory_bytes: Some((used - cache) as u64),
                memory_limit_bytes: limit.filter(|&limit| limit < UNLIMITED_BYTES).map(|limit| limit as u64),
                of_host: false,
            };
        }
        let bytes = |label| self.first(label).map(|kibibytes| (kibibytes * 1024.0) as u64);
        let total = bytes("MemTotal:");
        let available = bytes("MemAvailable:");
        // User, nice, system and both kinds of interrupt.
        let busy = self.growth("/proc/stat:cpu", &[0, 1, 2, 5, 6]).map(|ticks| ticks / TICKS_PER_SECOND);
        Metrics {
            cpu_percent: percent(busy),
            memory_bytes: total.zip(available).map(|(total, available)| total.saturating_sub(available)),
            memory_limit_bytes: total,
            // A machine that has no more than the sandbox was given is the sandbox's own.
            of_host: total.zip(given_bytes).is_none_or(|(total, given)| total > given),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: &str = "/proc/uptime:10.00 5.0\n/proc/stat:cpu  100 0 50 900 7 0 0 0\n\
        /proc/uptime:10.50 5.1\n/proc/stat:cpu  160 0 65 925 9 0 0 0\n\
        /proc/meminfo:MemTotal:  4096 kB\n/proc/meminfo:MemAvailable: 3072 kB\n";
    const FIRST_VERSION: &str = "/c/cpuacct.usage:0\n/c/cpuacct.usage:250000000\n/c/memory.usage_in_bytes:900\n\
        /c/memory.limit_in_bytes:9223372036854771712\n/c/memory.stat:inactive_file 1\n\
        /c/memory.stat:total_inactive_file 100\n";

    fn read(cgroup: &str, given_bytes: Option<u64>) -> (Option<f64>, Option<u64>, Option<u64>, bool) {
        let metrics = Counters(&format!("{MACHINE}{cgroup}")).metrics(given_bytes);
        (metrics.cpu_percent, metrics.memory_bytes, metrics.memory_limit_bytes, metrics.of_host)
    }

    #[test]
    fn a_cgroup_of_either_version_describes_the_sandbox() {
        let second_version = "/c/cpu.stat:usage_usec 1000\n/c/cpu.stat:usage_usec 126000\n\
            /c/memory.current:5000\n/c/memory.max:8000\n/c/memory.stat:inactive_file 1000\n";
        assert_eq!(read(second_version, None), (Some(25.0), Some(4000), Some(8000), false));
        assert_eq!(read(FIRST_VERSION, None), (Some(50.0), Some(800), None, false));
    }

    #[test]
    fn without_a_cgroup_of_its_own_the_figures_are_the_hosts() {
        let host = (Some(150.0), Some(1 << 20), Some(4 << 20), true);
        assert_eq!(read("", None), host);
        assert_eq!(read(&format!("{FIRST_VERSION}root:1\n"), Some(1 << 20)), host);
        assert!(!read("", Some(4 << 20)).3, "a virtual machine is its own host");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_script_works_with_gnu_and_busybox_tools() {
        let busybox = r#"grep() { busybox grep "$@"; }; sleep() { busybox sleep "$@"; }"#;
        for (shell, tools) in [(&["sh"][..], ""), (&["busybox", "sh"], busybox)] {
            let mut command = std::process::Command::new(shell[0]);
            let Ok(output) = command.args(&shell[1..]).args(["-c", &format!("{tools}{SCRIPT}")]).output()
            else {
                return eprintln!("skipped: {} is not installed", shell[0]);
            };
            let metrics = Counters(&String::from_utf8_lossy(&output.stdout)).metrics(None);
            assert!(metrics.cpu_percent.is_some() && metrics.memory_bytes > Some(0), "{output:?}");
        }
    }

    #[test]
    fn what_cannot_be_read_stays_unknown() {
        let metrics = Counters("/proc/uptime:NaN\n/proc/uptime:1\n/c/memory.current:lots\n").metrics(None);
        assert_eq!((metrics.cpu_percent, metrics.memory_bytes), (None, None));
    }
}
