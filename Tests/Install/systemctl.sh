#!/bin/sh
# Stands in for systemd towards the package's scripts. /run/journal has the service's stderr, after a line with its id.
set -eu

main=$(sed -nE 's/.*process ([0-9]+) (is started|has taken over).*/\1/p' /run/journal | tail -n 1)
case "$*" in
  "daemon-reload" | "enable --now sallyport") ;;
  "--quiet is-active sallyport.service") [ -n "$main" ] ;;
  "show --property=MainPID --value sallyport.service") echo "$main" ;;
  "kill --kill-whom=main --signal=SIG"*" sallyport.service") kill -s "${3#--signal=SIG}" "$main" ;;
  "disable --now sallyport.service") kill "$main" ;;
  *) echo "unexpected: systemctl $*" >&2 && exit 1 ;;
esac
