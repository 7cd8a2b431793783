# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The part of the set-up that runs on the host: its few packages, and the Debian root.

# Raise this when a change to make_root must reach existing caches.
ROOT_RECIPE=1

# Installs whichever of the host's packages are missing.
need_host_packages() {
	local -A package_of=([bwrap]=bubblewrap [mmdebstrap]=mmdebstrap [newuidmap]=uidmap)
	local program missing=() sudo=()
	for program in "$@"; do
		command -v "$program" >/dev/null || missing+=("${package_of[$program]}")
	done
	((${#missing[@]})) || return 0
	# An old keyring does not know trixie's keys.
	missing+=(debian-archive-keyring)
	echo "lab: installing on the host: ${missing[*]}" >&2
	((EUID == 0)) || sudo=(sudo)
	if ! { "${sudo[@]}" apt-get -qq update &&
		"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
			apt-get -qq install --no-install-recommends "${missing[@]}"; } >&2; then
		die "install these packages as root, then try again: ${missing[*]}"
	fi
}

# make_root PACKAGE...: unpacks a root into the current folder. Going through tar gives every
# file to the caller, who can then enter and delete the root without subordinate ids.
make_root() {
	umask 022
	find . -mindepth 1 -delete
	# shellcheck disable=SC2016 # mmdebstrap gives the hooks their $1.
	TMPDIR=/var/tmp mmdebstrap --mode=unshare --variant=apt --format=tar --verbose \
		--architectures=amd64 --include="$*" \
		--dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/man/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		--setup-hook='sed -n "s/ trixie main/ trixie-backports main/p" \
			"$1/etc/apt/sources.list" >"$1/etc/apt/sources.list.d/backports.list"' \
		--customize-hook='chroot "$1" apt-get install --yes --no-install-recommends \
			--target-release trixie-backports qemu-system-x86' \
		trixie - |
		tar --extract --no-same-owner --exclude='./dev/*'
	mkdir cache host src out
	touch etc/hosts etc/resolv.conf
}

# need_root CACHE PACKAGE_LIST: makes the root if it is missing, and sets $root to its folder.
need_root() {
	local packages
	read -ra packages <<<"$(package_list "$2")"
	root=$1/root-$(digest "${packages[@]}" "$ROOT_RECIPE")
	[[ -e $root.done ]] || need_host_packages bwrap mmdebstrap newuidmap
	need_host_packages bwrap
	stage "$root" "making a Debian root (about 3 minutes)" make_root "${packages[@]}"
}
