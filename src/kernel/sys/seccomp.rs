//! The system calls that a command may not make: those that reach past its jail, and those by which
//! it would get a connection without the proxy.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{c_ulong, sock_filter};

use super::errno::checked;
use super::process::deny_new_privileges;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sockets {
    /// IP and netlink sockets, and Unix sockets if nothing of the system's can be reached by them.
    Direct {
        unix: bool,
    },
    /// In a network namespace: Unix and netlink sockets, and perhaps TCP.
    Own {
        tcp: bool,
    },
    None,
    /// Each TCP socket comes from the supervisor, already connected to the proxy.
    Supplied,
}

pub(crate) struct Rules {
    pub sockets: Sockets,
    /// Without namespaces, it can name other processes. It cannot signal these.
    pub protected: Option<[u32; 2]>,
    /// Closes nested namespaces and the kernel's keyrings.
    pub is_confined: bool,
    pub denies_links: bool,
    pub denies_modes: bool,
}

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
    /// `socket`, `socketpair`, `connect`, `bind`, `listen`, `setsockopt`.
    sockets: [u32; 6],
    /// `socketcall`, whose arguments no filter can see.
    multiplexed: Option<u32>,
    /// `clone`, `unshare`.
    namespaces: [u32; 2],
    seccomp: u32,
    /// `add_key`, `request_key`, `keyctl`.
    keyrings: [u32; 3],
    /// `symlinkat` and any `symlink`.
    links: &'static [u32],
    /// Each `chmod`, and each `setxattr`, by which an access list is set.
    modes: &'static [u32],
}

const ABIS: [Abi; 4] = [
    // x86-64
    Abi {
        names: &[0xc000_003e],
        by_pid: [302, 142, 144, 203, 314],
        by_kind: [141, 251],
        signals: [62, 200, 234, 129, 297],
        sockets: [41, 53, 42, 49, 50, 54],
        multiplexed: None,
        namespaces: [56, 272],
        seccomp: 317,
        keyrings: [248, 249, 250],
        links: &[266, 88],
        modes: &[90, 91, 268, 188, 189, 190],
    },
    // i386
    Abi {
        names: &[0x4000_0003],
        by_pid: [340, 154, 156, 241, 351],
        by_kind: [97, 289],
        signals: [37, 238, 270, 178, 335],
        sockets: [359, 360, 362, 361, 363, 366],
        multiplexed: Some(102),
        namespaces: [120, 310],
        seccomp: 354,
        keyrings: [286, 287, 288],
        links: &[304, 83],
        modes: &[15, 94, 306, 226, 227, 228],
    },
    // 32-bit Arm
    Abi {
        names: &[0x4000_0028],
        by_pid: [369, 154, 156, 241, 380],
        by_kind: [97, 314],
        signals: [37, 238, 268, 178, 363],
        sockets: [281, 288, 283, 282, 284, 294],
        multiplexed: None,
        namespaces: [120, 337],
        seccomp: 383,
        keyrings: [309, 310, 311],
        links: &[331, 83],
        modes: &[15, 94, 333, 226, 227, 228],
    },
    // aarch64 and riscv64
    Abi {
        names: &[0xc000_00b7, 0xc000_00f3],
        by_pid: [261, 118, 119, 122, 274],
        by_kind: [140, 30],
        signals: [129, 130, 131, 138, 240],
        sockets: [198, 199, 203, 200, 201, 208],
        multiplexed: None,
        namespaces: [220, 97],
        seccomp: 277,
        keyrings: [217, 218, 219],
        links: &[36],
        modes: &[52, 53, 5, 6, 7],
    },
];

// Newer calls have one number everywhere.
/// Its operations pass no filter.
const IO_URING_SETUP: u32 = 425;
/// Its target is a descriptor. Programs fall back to `kill`.
const PIDFD_SEND_SIGNAL: u32 = 424;
/// Its flags lie in memory. The C library falls back to `clone`.
const CLONE3: u32 = 435;
/// `fchmodat2`, `setxattrat`.
const NEWER_MODES: [u32; 2] = [452, 463];

// Offsets in `seccomp_data`. All of the above are little-endian, so these are the low halves.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: [u32; 2] = [16, 24];
/// Set in the numbers of x32, which are otherwise x86-64's.
const X32: u32 = 0x4000_0000;
/// A socket's type without its flags.
const SOCKET_TYPE: u32 = 0xf;

type Program = Vec<sock_filter>;

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn allow() -> Program {
    vec![step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW)]
}

/// The call does not run. With 0, it seems to have worked.
fn answer(errno: i32) -> Program {
    vec![step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32)]
}

fn deny() -> Program {
    answer(libc::EPERM)
}

/// Loads the bits `mask` of a field.
fn load(offset: u32, mask: u32) -> Program {
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset),
        step(libc::BPF_ALU | libc::BPF_AND, mask),
    ]
}

/// Runs `then`, which must end in a verdict, if the loaded value is `value`.
fn when(value: u32, then: &Program) -> Program {
    // A conditional jump reaches only 255 steps, so it leads over a plain one.
    let test = sock_filter {
        jt: 1,
        ..step(libc::BPF_JMP | libc::BPF_JEQ, value)
    };
    let skip = step(libc::BPF_JMP | libc::BPF_JA, then.len() as u32);
    [vec![test, skip], then.clone()].concat()
}

fn when_any(values: impl IntoIterator<Item = u32>, then: &Program) -> Program {
    values
        .into_iter()
        .flat_map(|value| when(value, then))
        .collect()
}

/// `then` if the bits `mask` of an argument are one of `values`, and else `otherwise`.
fn by_argument(
    argument: usize,
    mask: u32,
    values: &[i32],
    then: Program,
    otherwise: Program,
) -> Program {
    let values = values.iter().map(|value| *value as u32);
    [
        load(ARGUMENTS[argument], mask),
        when_any(values, &then),
        otherwise,
    ]
    .concat()
}

/// It changes no other process's limits, priority or processors, and signals none in `protected`.
fn process_rules(abi: &Abi, protected: [u32; 2]) -> Program {
    let only_itself = |argument| by_argument(argument, !0, &[0], allow(), deny());
    let mut rules = when_any(abi.by_pid, &only_itself(0));
    for (call, one_process) in abi.by_kind.into_iter().zip([0, 1]) {
        rules.extend(when(
            call,
            &by_argument(0, !0, &[one_process], only_itself(1), deny()),
        ));
    }
    // Each protected process, its process group, and "all that I may signal".
    rules.extend(when(PIDFD_SEND_SIGNAL, &answer(libc::ENOSYS)));
    let [server, supervisor] = protected.map(|id| id as i32);
    let spared = [server, -server, supervisor, -supervisor, -1];
    rules.extend(when_any(
        abi.signals,
        &by_argument(0, !0, &spared, deny(), allow()),
    ));
    rules
}

fn socket_rules(abi: &Abi, sockets: Sockets) -> Program {
    let [socket, pair, connect, bind, listen, set_option] = abi.sockets;
    let mut rules = when_any(abi.multiplexed.into_iter().chain([IO_URING_SETUP]), &deny());
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    if matches!(
        sockets,
        Sockets::Direct { unix: true } | Sockets::Own { .. }
    ) {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a datagram pair can send to any address.
        let connected = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET];
        rules.extend(when(
            pair,
            &by_argument(1, SOCKET_TYPE, &connected, allow(), deny()),
        ));
    }
    let new_socket = match sockets {
        Sockets::Direct { .. } => by_argument(0, !0, &families, allow(), deny()),
        // The namespace would swallow a datagram. Refused, it tells the command that nothing was sent.
        Sockets::Own { tcp } => {
            let if_tcp = by_argument(
                1,
                SOCKET_TYPE,
                &[libc::SOCK_STREAM],
                if tcp { allow() } else { deny() },
                deny(),
            );
            let if_ip = by_argument(0, !0, &[libc::AF_INET, libc::AF_INET6], if_tcp, deny());
            by_argument(0, !0, &[libc::AF_UNIX, libc::AF_NETLINK], allow(), if_ip)
        }
        Sockets::None => deny(),
        Sockets::Supplied => {
            // No address is ever read, so none can be changed after a check.
            rules.extend(when(connect, &answer(0)));
            rules.extend(when_any([bind, listen], &deny()));
            // Once its supervisor has gone, it could otherwise answer its own calls.
            rules.extend(when(
                abi.seccomp,
                &by_argument(
                    1,
                    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32,
                    &[0],
                    allow(),
                    deny(),
                ),
            ));
            // TCP's options would fail on what is really a Unix socket.
            rules.extend(when(
                set_option,
                &by_argument(1, !0, &[libc::SOL_SOCKET], allow(), answer(0)),
            ));
            let notify = vec![step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF)];
            let if_stream = by_argument(1, SOCKET_TYPE, &[libc::SOCK_STREAM], notify, deny());
            by_argument(0, !0, &[libc::AF_INET], if_stream, deny())
        }
    };
    rules.extend(when(socket, &new_socket));
    rules
}

impl Rules {
    fn for_abi(&self, abi: &Abi) -> Program {
        let mut rules = load(NUMBER, !X32);
        rules.extend(socket_rules(abi, self.sockets));
        if let Some(protected) = self.protected {
            rules.extend(process_rules(abi, protected));
        }
        if self.is_confined {
            // In a user namespace of its own, it would have capabilities again.
            let new_user = libc::CLONE_NEWUSER as u32;
            rules.extend(when_any(
                abi.namespaces,
                &by_argument(0, new_user, &[0], allow(), deny()),
            ));
            rules.extend(when(CLONE3, &answer(libc::ENOSYS)));
            rules.extend(when_any(abi.keyrings, &deny()));
        }
        if self.denies_links {
            rules.extend(when_any(abi.links.iter().copied(), &deny()));
        }
        if self.denies_modes {
            rules.extend(when_any(
                abi.modes.iter().copied().chain(NEWER_MODES),
                &deny(),
            ));
        }
        [rules, allow()].concat()
    }

    /// They hold for this process and all that it starts. With `Sockets::Supplied`, this returns the
    /// descriptor on which it asks for them.
    pub(crate) fn enforce(&self) -> io::Result<Option<OwnedFd>> {
        // The kernel compiles each step at every start, so only this machine's ABIs are included.
        let is_x86 = cfg!(any(target_arch = "x86_64", target_arch = "x86"));
        let mut filter = load(ARCH, !0);
        for abi in if is_x86 { &ABIS[..2] } else { &ABIS[2..] } {
            filter.extend(when_any(abi.names.iter().copied(), &self.for_abi(abi)));
        }
        // On a processor that is not listed here, the command can do nothing at all.
        filter.extend(deny());
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        deny_new_privileges()?;
        if self.sockets != Sockets::Supplied {
            let mode = c_ulong::from(libc::SECCOMP_MODE_FILTER);
            // SAFETY: `program` describes `filter`, which outlives the call.
            return checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) })
                .map(|_| None);
        }
        let (mode, flags) = (
            c_ulong::from(libc::SECCOMP_SET_MODE_FILTER),
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
        );
        // SAFETY: as above. The descriptor is new, and nothing else owns it.
        unsafe {
            let listener = checked(libc::syscall(libc::SYS_seccomp, mode, flags, &program))?;
            Ok(Some(OwnedFd::from_raw_fd(listener as i32)))
        }
    }
}
