#!/bin/sh
# dpkg runs this after it has removed the package's files. Even a purge leaves what the user has made.
set -e
if [ "$1" = purge ]; then
  rm -f /etc/systemd/system/multi-user.target.wants/peacrab.service
  echo "peacrab: your files, chats and keys stay in /var/lib/peacrab, and so does the user peacrab."
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
fi
