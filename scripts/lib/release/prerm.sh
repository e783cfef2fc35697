#!/bin/sh
# dpkg runs this before it removes or replaces the package's files.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl stop peacrab
fi
