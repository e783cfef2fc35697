#!/bin/sh
# dpkg runs this after it has unpacked the package. $2 is the version before, if there was one.
set -e
[ "$1" = configure ] || exit 0
home=/var/lib/peacrab

getent passwd peacrab >/dev/null || useradd --system --user-group --home-dir $home --shell /usr/sbin/nologin peacrab
[ -d $home ] || install -d -m 700 -o peacrab -g peacrab $home
for earlier in /usr/local/bin/peacrab /etc/systemd/system/peacrab.service; do
  [ ! -f $earlier ] || echo "peacrab: $earlier is used in place of the package's. Remove it, and run: peacrab service install" >&2
done

[ -n "$2" ] || systemctl enable peacrab || echo "peacrab: without systemd, start \`peacrab serve\` yourself" >&2
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # A service that its owner has disabled stays off.
  action=try-restart
  ! systemctl is-enabled --quiet peacrab || action=restart
  systemctl $action peacrab || echo "peacrab: the service has not started. See: journalctl -u peacrab" >&2
fi
[ -e $home/config.json ] || echo "Set it up with: sudo peacrab init"
