#!/bin/sh
# Installs an agent CLI from npm as DIR/bin/PROGRAM, and runs it once: the native program is an
# optional dependency, so npm can succeed without it.
#
#   install-agent.sh PROGRAM PACKAGE@VERSION DIR
set -eu
program=$1 package=$2 dir=$3

[ -n "${NPM_CONFIG_REGISTRY:-}" ] || unset NPM_CONFIG_REGISTRY
mkdir -p "$dir/bin" "$dir/home"
npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --loglevel=error "$package"
cd "$dir"

# Grok ships its program compressed.
for packed in $(find node_modules -name "$program.br"); do
	node -e 'fs.writeFileSync(process.argv[2], zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])), { mode: 0o755 })' \
		"$packed" "${packed%.br}"
	rm "$packed"
done

# Where it can, this keeps the CLI from calling its vendor.
offline=
if unshare -rn true 2>/dev/null; then offline="unshare -rn"; fi

# A native program spares each session a Node launcher. Of OpenCode's two, the one that runs on
# every processor sorts first.
natives=$(find node_modules -type f -name "$program" -size +10M | LC_ALL=C sort)
for candidate in $natives "node_modules/.bin/$program"; do
	ln -sf "../$candidate" "bin/$program"
	if $offline env -i PATH="$PATH" HOME="$PWD/home" "bin/$program" --version; then
		for other in $natives; do
			[ "$other" = "$candidate" ] || rm "$other"
		done
		rm -rf home
		exit 0
	fi
done
echo "$package has no $program that runs on this machine" >&2
exit 1
