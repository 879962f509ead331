#!/bin/sh
# Installs the optional parts of an image. The Dockerfile's arguments are its environment.
set -eu

architecture=$(dpkg --print-architecture)

# download NAME URL FILE fetches a file, and checks it against NAME's checksum for this architecture.
download() {
	checksum=$(printenv "$1_SHA256_$(echo "$architecture" | tr a-z A-Z)")
	curl --fail --silent --show-error --location --retry 3 --output "$3" "$2"
	echo "$checksum  $3" | sha256sum --check
}

install_cloudflared() {
	download CLOUDFLARED "$CLOUDFLARED_RELEASES/$CLOUDFLARED_VERSION/cloudflared-linux-$architecture" /usr/local/bin/cloudflared
	chmod 755 /usr/local/bin/cloudflared
	cloudflared --version
}

install_gh() {
	release=gh_${GH_VERSION}_linux_$architecture
	download GH "$GH_RELEASES/v$GH_VERSION/$release.tar.gz" /tmp/gh.tar.gz
	tar -xzf /tmp/gh.tar.gz --no-same-owner -C /usr/local/bin --strip-components=2 "$release/bin/gh"
	rm /tmp/gh.tar.gz
	gh --version
}

install_pnpm() {
	if [ -n "${NPM_CONFIG_REGISTRY:-}" ]; then
		export COREPACK_NPM_REGISTRY="$NPM_CONFIG_REGISTRY"
	fi
	. /etc/profile.d/berth.sh
	npm install --global --force --no-audit --no-fund --loglevel=error "$COREPACK"
	corepack install --global "$PNPM"
	rm -rf "$NPM_CONFIG_CACHE"
	# Each user has a copy, so that root never runs what the agent could have changed.
	install -d -o agent -g agent /home/agent/.cache
	cp -R "$COREPACK_HOME" /home/agent/.cache/corepack
	chown -R agent:agent /home/agent/.cache/corepack
	pnpm --version
}

for tool in $TOOLS; do
	case $tool in
	cloudflared | gh | pnpm) "install_$tool" ;;
	go) ;; # the Dockerfile copies it in
	*)
		echo "TOOLS: there is no tool named $tool" >&2
		exit 1
		;;
	esac
done

if [ -n "$PACKAGES" ]; then
	apt-get update
	DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $PACKAGES
	rm -rf /var/lib/apt/lists/*
fi
