# Takes in the pack $pack with the commit $commit, and checks it out as $branch with no change to
# any file. A commit that was made here is never left behind: then HEAD stays where it is.
git index-pack --stdin <"$pack" >/dev/null || exit
rm -f -- "$pack"
was_sent() { ! tip=$(git rev-parse --verify --quiet "$1") || [ "$tip" = "$before" ] || grep -qsxF "$tip" .git/shallow; }
grep -qsxF "$commit" .git/shallow || echo "$commit" >>.git/shallow
was_sent HEAD && was_sent "refs/heads/$branch" || exit 0
if [ -n "$branch" ]; then
	git update-ref "refs/heads/$branch" "$commit" && git symbolic-ref HEAD "refs/heads/$branch"
else
	git update-ref --no-deref HEAD "$commit"
fi && git reset --quiet
