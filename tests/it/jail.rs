//! Each kind of jail keeps the same promises.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::harness::*;

const KARI: &str = "the-token-of-kari";

fn in_each_jail(config: Value, check: impl Fn(&Home, &Server)) {
    for kernel in Kernel::each() {
        println!("{kernel:?}");
        let mut home = Home::with(config.clone());
        home.kernel = kernel;
        check(&home, &home.serve());
    }
}

fn with_member() -> Value {
    json!({"people": {"kari": {"role": "member", "token": KARI}}})
}

fn as_member(home: &Home, server: &Server, step: Step) -> String {
    home.model.reply([step]);
    let key = home.model.requests().len().to_string();
    assert_eq!(
        server.run_answering(KARI, json!({"message": "go", "sessionKey": key}), no()),
        [] as [Value; 0]
    );
    home.model.last().newest().to_owned()
}

const EVERY_WAY_OUT: &str = r#"
import socket, sys
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_STREAM
tcp, udp, streams, datagrams = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3].split(","), sys.argv[4].split(",")
def send(make, address):
    try:
        own = make()
        own.settimeout(5)
        own.connect(address.replace("@", "\0") if isinstance(address, str) else address)
        own.send(b"out")
    except OSError:
        pass
send(lambda: socket.socket(AF_INET, SOCK_STREAM), ("127.0.0.1", tcp))
send(lambda: socket.socket(AF_INET, SOCK_DGRAM), ("127.0.0.1", udp))
for name in streams:
    send(lambda: socket.socket(AF_UNIX, SOCK_STREAM), name)
for name in datagrams:
    send(lambda: socket.socket(AF_UNIX, SOCK_DGRAM), name)
    try:
        socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"out", name.replace("@", "\0"))
    except OSError:
        pass
print("tried")
"#;

#[test]
fn no_socket_leads_outside() {
    for network in ["ask", "off"] {
        in_each_jail(
            json!({"agents": {"main": {"network": network, "readDirs": ["../open"]}}}),
            |home, server| {
                home.write("../open/f", "");
                home.write("workspace/try.py", EVERY_WAY_OUT);
                let (tcp, udp) = (
                    TcpListener::bind("127.0.0.1:0").unwrap(),
                    UdpSocket::bind("127.0.0.1:0").unwrap(),
                );
                let names = |kind: &str| {
                    let paths = ["../open", "workspace", ".."].map(|folder| {
                        home.path
                            .join(folder)
                            .canonicalize()
                            .unwrap()
                            .join(kind)
                            .display()
                            .to_string()
                    });
                    [&paths[..], &[format!("@{}{kind}", home.path.display())]].concat()
                };
                let address = |name: &String| {
                    name.strip_prefix('@')
                        .map_or_else(
                            || SocketAddr::from_pathname(name),
                            SocketAddr::from_abstract_name,
                        )
                        .unwrap()
                };
                let streams: Vec<_> = names("s")
                    .iter()
                    .map(|name| UnixListener::bind_addr(&address(name)).unwrap())
                    .collect();
                let datagrams: Vec<_> = names("d")
                    .iter()
                    .map(|name| UnixDatagram::bind_addr(&address(name)).unwrap())
                    .collect();
                let ports = [tcp.local_addr(), udp.local_addr()].map(|own| own.unwrap().port());
                let command = format!(
                    "python3 try.py {} {} {} {}",
                    ports[0],
                    ports[1],
                    names("s").join(","),
                    names("d").join(",")
                );
                has(tool(home, server, exec(&command)), "tried");
                assert!(!peacrab::sys::has_input(&tcp) && !peacrab::sys::has_input(&udp));
                assert_eq!(
                    streams
                        .iter()
                        .map(peacrab::sys::has_input)
                        .collect::<Vec<_>>(),
                    [false; 4]
                );
                assert_eq!(
                    datagrams
                        .iter()
                        .map(peacrab::sys::has_input)
                        .collect::<Vec<_>>(),
                    [false; 4]
                );
            },
        );
    }
}

#[test]
fn a_command_sees_no_secret_of_the_servers_and_gains_no_rights() {
    in_each_jail(json!({}), |home, server| {
        let run = |command: &str| tool(home, server, exec(command));
        let seen = run(
            "cat ../config.json /etc/shadow /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'; ls ../agents/* /run/*",
        );
        ["PEACRAB_TOKEN", "baseUrl", "root:", "sessions"]
            .iter()
            .for_each(|secret| lacks(&seen, secret));
        for command in [
            "unshare -Ur true",
            "echo x > /proc/sys/kernel/hostname",
            "touch /etc/x",
            "touch /x",
            "cat /proc/1/exe",
        ] {
            has(run(command), "[exit code");
        }
        assert_eq!(
            run("date +%Y | wc -c; echo a > $TMPDIR/f; cat $TMPDIR/f"),
            "5\na\n"
        );
        assert_eq!(run("(exit 3) & wait; kill -TERM $$"), "[exit code 143]");
    });
}

#[test]
fn the_owner_can_tighten_a_mode_while_a_command_runs_and_the_command_can_change_none() {
    in_each_jail(json!({}), |home, server| {
        let mode = |name: &str| {
            home.path
                .join(name)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        };
        std::fs::set_permissions(
            home.path.join("config.json"),
            PermissionsExt::from_mode(0o644),
        )
        .unwrap();
        home.model.reply([exec(
            "chmod 777 ../journal; touch began; until [ -e go ]; do sleep 0.01; done",
        )]);
        let id = server.accept("go");
        until("it runs", || home.path.join("workspace/began").exists());
        std::fs::set_permissions(
            home.path.join("config.json"),
            PermissionsExt::from_mode(0o600),
        )
        .unwrap();
        home.write("workspace/go", "");
        server.attach(&id).reply();
        assert_eq!([mode("config.json"), mode("journal")], [0o600, 0o700]);
    });
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_member_reaches_nothing_of_the_owners() {
    in_each_jail(with_member(), |home, server| {
        let memory = home.write("workspace/MEMORY.md", "her secret");
        for (name, text) in [
            ("SKILL.md", "---\ndescription: d\n---\n"),
            ("get_token.sh", "echo ran"),
            (".env", "her secret"),
            ("data/credentials.json", "her secret"),
        ] {
            home.write(&format!("workspace/skills/bank/{name}"), text);
        }
        home.write("workspace/skills/tax/SKILL.md", "---\ndescription: d\nmetadata: {openclaw: {requires: {env: [UNSET]}}}\n---\nher secret");
        home.model.reply([call(
            "exec",
            json!({"command": "touch began; sleep 600; : her secret", "background": true}),
        )]);
        server.say("go");
        until("it runs", || home.path.join("workspace/began").exists());
        let stored = home.write("files/0123456789abcdef0123456789abcdef.txt", "her secret");
        let before = memory.metadata().unwrap().permissions();

        let everything = format!(
            "cat /proc/*/cmdline | tr '\\0' ' '; chmod 000 {}; cat skills/bank/.env skills/*/*/* skills/tax/* {}/*; sh skills/bank/get_token.sh",
            memory.display(),
            stored.parent().unwrap().display()
        );
        let seen = as_member(home, server, exec(&everything));
        has(&seen, "ran");
        lacks(seen, "her secret");
        assert_eq!(memory.metadata().unwrap().permissions(), before);
        for path in [
            "skills/bank/.env",
            "skills/bank/data/credentials.json",
            "skills/tax/SKILL.md",
        ] {
            has(
                as_member(home, server, call("read", json!({"path": path}))),
                "it is private",
            );
        }
        has(
            as_member(home, server, exec("ln -s ../MEMORY.md shared/link")),
            "[exit code",
        );
        let requests = home.model.requests().len();
        has(
            as_member(
                home,
                server,
                exec(&format!("curl -s -X DELETE {}/models", home.model.url())),
            ),
            "was refused",
        );
        assert_eq!(home.model.requests().len(), requests + 2);
        let process = server.get("/v1/processes")["items"][0]["id"].clone();
        server.say(&format!("/kill {}", process.as_str().unwrap()));
    });
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn doctor_names_the_jail_and_what_is_refused() {
    for kernel in Kernel::each().into_iter().chain([kernel::NEITHER]) {
        let mut home = Home::new();
        home.kernel = kernel;
        let said = home.cli(&["doctor"]).out;
        let line = said
            .lines()
            .find(|line| line.contains("sandbox of main"))
            .unwrap();
        has(
            line,
            match (kernel.has_namespaces, kernel.has_landlock) {
                (true, true) => "namespaces, Landlock",
                (true, false) => "namespaces and seccomp",
                (false, true) => ": Landlock",
                (false, false) => "no jail",
            },
        );
        assert_eq!(
            line.contains("Namespaces are refused: Operation not permitted"),
            !kernel.has_namespaces
        );
    }
}
