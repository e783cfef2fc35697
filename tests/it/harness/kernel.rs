//! Making this kernel seem to lack what the kernels of other boards lack.

use std::os::unix::process::CommandExt;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kernel {
    pub has_namespaces: bool,
    pub has_landlock: bool,
}

/// As in Docker, and as on Raspberry Pi OS.
pub const ONLY_LANDLOCK: Kernel = Kernel {
    has_namespaces: false,
    has_landlock: true,
};
pub const ONLY_NAMESPACES: Kernel = Kernel {
    has_namespaces: true,
    has_landlock: false,
};
pub const NEITHER: Kernel = Kernel {
    has_namespaces: false,
    has_landlock: false,
};

impl Kernel {
    /// What this one has, less what `PEACRAB_TEST_JAIL` leaves out.
    pub fn usual() -> Kernel {
        static HAS_NAMESPACES: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            let all = [
                "--user",
                "--map-root-user",
                "--pid",
                "--net",
                "--fork",
                "--mount-proc",
                "true",
            ];
            Command::new("unshare")
                .args(all)
                .output()
                .is_ok_and(|output| output.status.success())
        });
        let only = std::env::var("PEACRAB_TEST_JAIL").unwrap_or_default();
        assert!(
            ["", "landlock", "namespaces"].contains(&only.as_str()),
            "PEACRAB_TEST_JAIL is landlock or namespaces"
        );
        Kernel {
            has_namespaces: only != "landlock" && *HAS_NAMESPACES,
            has_landlock: only != "namespaces" && peacrab::sys::landlock::version().is_some(),
        }
    }

    /// Each jail that can be tried here.
    pub fn each() -> Vec<Kernel> {
        match Kernel::usual() {
            both @ Kernel {
                has_namespaces: true,
                has_landlock: true,
            } => vec![both, ONLY_NAMESPACES, ONLY_LANDLOCK],
            NEITHER => {
                super::skip("this kernel allows no jail");
                Vec::new()
            }
            one => vec![one],
        }
    }

    /// Has the system calls fail as they do on such a kernel.
    #[allow(unsafe_code)]
    pub fn apply(self, command: &mut Command) {
        let rule = |code, jt, jf, k| libc::sock_filter { code, jt, jf, k };
        let mut failing = Vec::new();
        if !self.has_namespaces {
            failing.push((libc::SYS_unshare, libc::EPERM));
        }
        if !self.has_landlock {
            // Such a kernel may also be too old for recursive mount attributes.
            failing.extend([
                (libc::SYS_landlock_create_ruleset, libc::ENOSYS),
                (libc::SYS_mount_setattr, libc::ENOSYS),
            ]);
        }
        if failing.is_empty() {
            return;
        }
        let mut filter = vec![rule(0x20, 0, 0, 0)];
        for (call, errno) in failing {
            filter.extend([
                rule(0x15, 0, 1, call as u32),
                rule(6, 0, 0, 0x5_0000 | errno as u32),
            ]);
        }
        filter.push(rule(6, 0, 0, 0x7fff_0000));
        // SAFETY: the closure makes two system calls, with a filter that outlives them.
        unsafe {
            command.pre_exec(move || {
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                let program = libc::sock_fprog {
                    len: filter.len() as u16,
                    filter: filter.as_ptr().cast_mut(),
                };
                libc::prctl(libc::PR_SET_SECCOMP, 2, &program);
                Ok(())
            });
        }
    }
}
