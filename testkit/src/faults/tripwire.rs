//! Kills a process just before its Nth step that leaves a trace, by following its system calls.
//!
//! A step creates, writes, syncs, renames or removes a file, or makes a pipe for a program about to start. Trying
//! N = 1, 2, … until the work gets through covers every state that a crash can leave. Children are not followed.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::after_shell;

/// Disarm it before waiting for the process: a wait would take the tracer's reports.
pub struct Tripwire {
    process: Pid,
    is_armed: Arc<AtomicBool>,
    tracer: JoinHandle<bool>,
}

/// What the command printed, or `None` if it was killed at step `nth`, counted from 1.
pub fn run_killed_at(nth: usize, command: &Command) -> Option<Output> {
    let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    let mut gated = after_shell("read -r go", command);
    gated.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
    let mut child = gated.spawn().unwrap();
    let wire = Tripwire::arm(child.id(), nth);
    child.stdin.take().unwrap().write_all(b"\n").unwrap();
    let (has_fired, status) = (wire.tracer.join().unwrap(), child.wait().unwrap());
    (!has_fired).then(|| Output { status, stdout: fs::read(stdout).unwrap(), stderr: fs::read(stderr).unwrap() })
}

impl Tripwire {
    /// Starts counting the steps of a running process that the test started.
    pub fn arm(id: u32, nth: usize) -> Self {
        let (process, is_armed) = (Pid::from_raw(id.cast_signed()), Arc::new(AtomicBool::new(true)));
        let ((attached, is_attached), is_still_armed) = (mpsc::channel(), is_armed.clone());
        // The system lets go of the process when this thread ends.
        let tracer = std::thread::spawn(move || {
            attach(process);
            attached.send(()).unwrap();
            run_to_step(process, nth, &is_still_armed) && kill(process, Signal::SIGKILL).is_ok()
        });
        is_attached.recv().expect("cannot trace the process");
        Self { process, is_armed, tracer }
    }

    /// Whether the process was killed.
    pub fn disarm(self) -> bool {
        self.is_armed.store(false, Ordering::SeqCst);
        // A signal that the process ignores wakes the tracer.
        let _ = kill(self.process, Signal::SIGWINCH);
        self.tracer.join().unwrap()
    }
}

fn attach(process: Pid) {
    let options = Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEEXEC;
    for thread in fs::read_dir(format!("/proc/{process}/task")).unwrap() {
        let thread = Pid::from_raw(thread.unwrap().file_name().to_str().unwrap().parse().unwrap());
        let attached = ptrace::seize(thread, options).and_then(|()| ptrace::interrupt(thread));
        assert!(attached.is_ok() || thread != process, "{attached:?}");
    }
}

/// False if the process ended or the wire was disarmed first.
fn run_to_step(process: Pid, mut steps_left: usize, is_armed: &AtomicBool) -> bool {
    let our_threads = WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD;
    let mut inside_a_call = HashSet::new();
    while is_armed.load(Ordering::SeqCst) {
        // A look first, because the exit status belongs to whoever started the process.
        let next = waitid(Id::All, our_threads | WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
        let thread = next.pid().unwrap();
        if thread == process && matches!(next, WaitStatus::Exited(..) | WaitStatus::Signaled(..)) {
            break;
        }
        let mut signal = None;
        match waitpid(thread, Some(our_threads)).unwrap() {
            WaitStatus::Stopped(_, delivered) => signal = Some(delivered),
            WaitStatus::PtraceSyscall(_) if !inside_a_call.remove(&thread) => {
                inside_a_call.insert(thread);
                steps_left -= usize::from(leaves_a_trace(thread) == Some(true));
                if steps_left == 0 {
                    return true;
                }
            }
            _ => {}
        }
        let _ = ptrace::syscall(thread, signal);
    }
    false
}

/// Calls that exist on x86-64 alone: `rename`, `mkdir`, `rmdir`, `link`, `unlink`, `symlink` and `chmod`.
const OLD_CALLS: &[i64] = if cfg!(target_arch = "x86_64") { &[82, 83, 84, 86, 87, 88, 90] } else { &[] };

fn leaves_a_trace(thread: Pid) -> Option<bool> {
    let call = fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
    let mut words = call.split(' ');
    let number: i64 = words.next()?.parse().ok()?;
    let mut argument = |at: usize| u64::from_str_radix(words.nth(at)?.trim_start_matches("0x"), 16).ok();
    Some(match number {
        libc::SYS_openat => argument(2)? & libc::O_CREAT as u64 != 0,
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwrite64 => {
            let descriptor = argument(0).filter(|descriptor| *descriptor > 2)?;
            fs::metadata(format!("/proc/{thread}/fd/{descriptor}")).ok()?.is_file()
        }
        libc::SYS_fsync | libc::SYS_fdatasync | libc::SYS_ftruncate | libc::SYS_fchmod | libc::SYS_fchmodat => true,
        libc::SYS_renameat | libc::SYS_renameat2 | libc::SYS_unlinkat | libc::SYS_mkdirat => true,
        libc::SYS_linkat | libc::SYS_symlinkat | libc::SYS_copy_file_range | libc::SYS_pipe2 => true,
        other => OLD_CALLS.contains(&other),
    })
}
