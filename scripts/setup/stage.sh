# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Stages: folders of the cache that are made once and named after all that went into them.

die() {
	echo "lab: $*" >&2
	exit 125
}

# digest TEXT...: a short name for the texts.
digest() {
	printf '%s\0' "$@" | sha256sum | cut -c1-12
}

# package_list FILE: its words without the comments, on one line.
package_list() {
	sed 's/#.*//' "$1" | xargs -n 1000
}

# Prints the latest line of a log every 20 s for as long as a process lives.
show_progress() {
	local pid=$1 log=$2 start=$SECONDS
	until timeout 20 tail --pid="$pid" --sleep-interval=0.2 -f /dev/null; do
		printf 'lab: %4d s  %.100s\n' $((SECONDS - start)) "$(tail -n 1 "$log")" >&2
	done
}

# stage FOLDER TITLE COMMAND...: runs COMMAND in FOLDER unless it has succeeded there before.
# COMMAND must cope with what an interrupted attempt left. Do not call this in a condition,
# where bash would carry on past COMMAND's errors.
stage() {
	local folder=$1 title=$2
	shift 2
	[[ ! -e $folder.done ]] || return 0
	mkdir -p "$folder"
	(
		if ! flock --nonblock 9; then
			echo "lab: waiting for another run, which is $title" >&2
			flock 9
		fi
		[[ ! -e $folder.done ]] || exit 0
		echo "lab: $title" >&2
		local self=$BASHPID
		show_progress "$self" "$folder.log" 9>&- >/dev/null &
		trap 'tail -n 25 "$folder.log" >&2; die "failed while $title"' ERR
		set +E
		(
			cd "$folder" || exit
			"$@"
		) </dev/null >"$folder.log" 2>&1
		touch "$folder.done"
	) 9>"$folder.lock"
}
