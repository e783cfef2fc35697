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

# A service that its owner has disabled stays so over an upgrade.
if command -v systemctl >/dev/null && [ -z "$2" ]; then
  systemctl enable peacrab
  action=restart
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl "${action:-try-restart}" peacrab
fi
[ -e $home/config.json ] || echo "Set it up with: sudo peacrab init"
