#!/bin/sh
# Stands in for cloudflared: it logs as a quick tunnel does, and connects to nothing. The first label
# of its URL is "PORT-PID-UID", so that a test can play Cloudflare's part by sending requests to PORT.
[ "$1" != --version ] || exec echo cloudflared stand-in
while [ "$1" != --url ]; do shift; done
log() { echo "2027-01-01T00:00:00Z $*" >&2; }
log "INF Requesting new quick Tunnel on trycloudflare.com..."
if [ -e "$0.offline" ]; then
	echo 'failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": no such host' >&2
	exit 1
fi
log "INF |  Your quick Tunnel has been created! Visit it at (it may take some time to be reachable):  |"
log "INF |  https://${2##*:}-$$-$(id -u).trycloudflare.com                                            |"
log "INF Registered tunnel connection connIndex=0 protocol=quic"
exec sleep 86400
