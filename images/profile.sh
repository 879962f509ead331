# Defaults for commands and agents. Caches stay out of the workspace, and so out of diffs and archives.
export LANG="${LANG:-C.UTF-8}"
export NPM_CONFIG_CACHE="${NPM_CONFIG_CACHE:-$HOME/.cache/npm}"
export NPM_CONFIG_UPDATE_NOTIFIER="${NPM_CONFIG_UPDATE_NOTIFIER:-false}"
export PNPM_HOME="${PNPM_HOME:-$HOME/.cache/pnpm}"
export PATH="$PATH:$PNPM_HOME"
export COREPACK_HOME="${COREPACK_HOME:-$HOME/.cache/corepack}"
export COREPACK_ENABLE_DOWNLOAD_PROMPT="${COREPACK_ENABLE_DOWNLOAD_PROMPT:-0}"
if [ -x /usr/local/go/bin/go ]; then
	export PATH="$PATH:/usr/local/go/bin:$HOME/go/bin"
fi
