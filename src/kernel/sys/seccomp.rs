//! A filter for the calls by which a command could change the server's process, and that Landlock
//! does not cover: another process's limits, priority and processors, and on older kernels signals.
//! A second filter takes the network away.

use std::io;

use libc::{c_ulong, sock_filter};

use super::errno::checked;
use super::process::deny_new_privileges;

/// One set of system call numbers. A machine can run programs of two, so each is filtered everywhere.
struct Abi {
    /// The kernel's `AUDIT_ARCH_*` values.
    names: &'static [u32],
    /// `prlimit64`, `sched_setparam`, `sched_setscheduler`, `sched_setaffinity`, `sched_setattr`.
    by_pid: [u32; 5],
    /// `setpriority`, `ioprio_set`. The first argument is 0 and 1 for one process, and the second its id.
    by_kind: [u32; 2],
    /// `kill`, `tkill`, `tgkill`, `rt_sigqueueinfo`, `rt_tgsigqueueinfo`.
    signals: [u32; 5],
    /// `socket`, `io_uring_setup` and any `socketcall`.
    sockets: &'static [u32],
}

const ABIS: [Abi; 4] = [
    // x86-64
    Abi {
        names: &[0xc000_003e],
        by_pid: [302, 142, 144, 203, 314],
        by_kind: [141, 251],
        signals: [62, 200, 234, 129, 297],
        sockets: &[41, 425],
    },
    // i386
    Abi {
        names: &[0x4000_0003],
        by_pid: [340, 154, 156, 241, 351],
        by_kind: [97, 289],
        signals: [37, 238, 270, 178, 335],
        sockets: &[359, 425, 102],
    },
    // 32-bit Arm
    Abi {
        names: &[0x4000_0028],
        by_pid: [369, 154, 156, 241, 380],
        by_kind: [97, 314],
        signals: [37, 238, 268, 178, 363],
        sockets: &[281, 425],
    },
    // aarch64 and riscv64
    Abi {
        names: &[0xc000_00b7, 0xc000_00f3],
        by_pid: [261, 118, 119, 122, 274],
        by_kind: [140, 30],
        signals: [129, 130, 131, 138, 240],
        sockets: &[198, 425],
    },
];

// Offsets in `seccomp_data`. All of the above are little-endian, so these are the low halves.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: [u32; 2] = [16, 24];
/// Set in the numbers of x32, which are otherwise x86-64's.
const X32: u32 = 0x4000_0000;

const ALLOW: sock_filter = step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW);
const DENY: sock_filter = step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);

const fn step(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

/// Runs `then` if the loaded value is `value`, and otherwise skips it.
fn when(value: u32, then: Vec<sock_filter>) -> Vec<sock_filter> {
    let test = sock_filter {
        jf: then.len() as u8,
        ..step(libc::BPF_JMP | libc::BPF_JEQ, value)
    };
    [vec![test], then].concat()
}

fn rules(abi: &Abi, protected: &[u32]) -> Vec<sock_filter> {
    let only_itself = |argument| [vec![load(argument)], when(0, vec![ALLOW]), vec![DENY]].concat();
    let mut rules = Vec::new();
    for call in abi.by_pid {
        rules.extend(when(call, only_itself(ARGUMENTS[0])));
    }
    for (call, one_process) in abi.by_kind.into_iter().zip([0, 1]) {
        rules.extend(when(
            call,
            [
                vec![load(ARGUMENTS[0])],
                when(one_process, only_itself(ARGUMENTS[1])),
                vec![DENY],
            ]
            .concat(),
        ));
    }
    // Each protected process, its process group, and "all that I may signal".
    let targets = protected.iter().flat_map(|id| [*id, id.wrapping_neg()]);
    let spared: Vec<_> = targets
        .chain([u32::MAX])
        .map(|id| when(id, vec![DENY]))
        .collect();
    for call in abi.signals {
        rules.extend(when(
            call,
            [vec![load(ARGUMENTS[0])], spared.concat(), vec![ALLOW]].concat(),
        ));
    }
    rules
}

/// This process can change no other's limits, priority or processors, nor signal one in `protected`.
pub(crate) fn protect(protected: &[u32]) -> io::Result<()> {
    install(ALLOW, |abi| rules(abi, protected))
}

/// On a processor that is not listed here, the command can do nothing at all.
pub(crate) fn deny_sockets() -> io::Result<()> {
    install(DENY, |abi| {
        let calls = abi.sockets.iter();
        calls.flat_map(|call| when(*call, vec![DENY])).collect()
    })
}

/// `unknown` is the verdict on the calls of any other ABI.
fn install(unknown: sock_filter, rules: impl Fn(&Abi) -> Vec<sock_filter>) -> io::Result<()> {
    let mut filter = vec![load(ARCH)];
    for abi in &ABIS {
        let number = vec![load(NUMBER), step(libc::BPF_ALU | libc::BPF_AND, !X32)];
        let own = [number, rules(abi), vec![ALLOW]].concat();
        filter.extend(abi.names.iter().flat_map(|name| when(*name, own.clone())));
    }
    filter.push(unknown);
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
    deny_new_privileges()?;
    // SAFETY: `program` describes `filter`, which outlives the call.
    checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) }).map(drop)
}
