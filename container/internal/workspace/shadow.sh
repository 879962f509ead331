# Sets up the shadow repository at $1, as the agent's user, in the workspace. With $2 set to
# "seed" it starts from the workspace's own repository. Further arguments are Berth's own
# files, as ignore patterns. It prints the id of the empty tree.
shadow=$1 seed=$2
shift 2

top=$PWD prefix= exclude=
if found=$(git rev-parse --show-toplevel 2>/dev/null) && ! git check-ignore --quiet . 2>/dev/null; then
	top=$found prefix=$(git rev-parse --show-prefix) exclude=$(git rev-parse --git-path info/exclude)
else
	seed=
fi

set -e
# That file is written last, so without it the repository is new or half made.
if [ ! -e "$shadow/info/exclude" ]; then
	rm -rf "${shadow:?}"/*
	format=sha1
	[ "$seed" != seed ] || format=$(git rev-parse --show-object-format)
	git init --quiet --bare --template= --object-format="$format" "$shadow"
	git --git-dir="$shadow" config core.bare false
	git --git-dir="$shadow" config core.worktree "$top"
	if [ "$seed" = seed ]; then
		# Borrowed objects and a copy of the index spare us reading every file.
		(cd "$(git rev-parse --git-path objects)" && pwd) >"$shadow/objects/info/alternates"
		cp -p "$(git rev-parse --git-path index)" "$shadow/index" 2>/dev/null || true
		for key in core.autocrlf core.filemode core.symlinks; do
			if value=$(git config --local "$key"); then git --git-dir="$shadow" config "$key" "$value"; fi
		done
	elif [ -z "$exclude" ]; then
		# Outside a repository, git apply converts nothing, so snapshots must not either.
		mkdir -p "$shadow/info"
		echo '* -text -ident -filter -working-tree-encoding' >"$shadow/info/attributes"
	fi
fi

mkdir -p "$shadow/info"
# The last is what an upload is called until it is whole.
printf '%s\n' node_modules/ .pnpm-store/ .venv/ __pycache__/ '.berth-[0-9]*' >"$shadow/info/exclude"
for own do
	printf '/%s\n' "$prefix$own" >>"$shadow/info/exclude"
	if [ -n "$exclude" ] && ! grep -qxF "/$prefix$own" "$exclude" 2>/dev/null; then
		mkdir -p "$(dirname "$exclude")"
		printf '\n/%s\n' "$prefix$own" >>"$exclude"
	fi
done
[ ! -f "$exclude" ] || cat "$exclude" >>"$shadow/info/exclude"
git --git-dir="$shadow" hash-object -t tree /dev/null
