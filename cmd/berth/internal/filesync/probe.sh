# Describes the paths that it reads, as fields that end in NUL: whether the directory is empty,
# the content of the file $mark, each path's kind, and last the hashes of the regular files.
[ -n "$(ls -A)" ] && printf 'full\0' || printf 'empty\0'
printf '%s\0' "$(head -c 64 -- "$mark" 2>/dev/null)"
files=()
while IFS= read -r -d '' path; do
	if [ -L "$path" ]; then printf l && readlink -z -- "$path"
	elif [ -d "$path" ] || [ ! -e "$path" ]; then printf '\0'
	elif [ ! -f "$path" ] || [ ! -r "$path" ]; then printf '?\0'
	else
		files+=("./$path")
		[ -x "$path" ] && printf 'x\0' || printf 'f\0'
	fi
done
[ ${#files[@]} = 0 ] || printf '%s\0' "${files[@]}" | xargs -0 sha256sum -z
