# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Builds the lab's kernels from the source in $linux. Part of scripts/setup/prepare.
#
# A kernel's folder holds image, lib/modules/, the prepared tree build/, and make-flags, the
# arguments that every make in that tree needs.
# shellcheck disable=SC2154 # prepare sets $here, and archive.sh $linux and $release.

# The files of configs/ from which each kernel is made. Every option that they do not name or
# select is off.
declare -A FRAGMENTS=(
	[small]="base size x86 kunit small"
	[stock]="base size x86 verbs acpi server kunit stock"
	[debug]="base size x86 verbs acpi server kunit debug"
	[strict]="base size x86 verbs acpi strict"
	[inline]="base x86 verbs acpi inline"
	[arm64]="base size verbs arm64"
)

options_of() {
	local fragment
	for fragment in ${FRAGMENTS[$1]}; do
		grep ^CONFIG_ "$here/configs/$fragment.config"
	done | sort
}

kbuild() {
	local flags
	mapfile -t flags <make-flags
	make -C "$linux/source" O="$PWD/build" -j"$(nproc)" "${flags[@]}" "$@"
}

# Debian's headers lack the Rust metadata, which the same source and configuration give again.
complete_debian_kernel() {
	local headers=$linux/debian/usr/src/linux-headers-$release
	printf '%s\n' CC=x86_64-linux-gnu-gcc-14 "KERNELRELEASE=$release" >make-flags
	mkdir -p build lib/modules
	cp "$headers/.config" build/
	kbuild olddefconfig modules_prepare
	grep -qx CONFIG_RUST=y build/.config || die "this rustc does not suit Linux $release"
	cp "$headers/Module.symvers" build/
	cp --archive --link --force "$linux/debian/usr/lib/modules/$release" lib/modules/
	# Unpacking these here saves each emulated boot several seconds.
	"$linux/source/scripts/extract-vmlinux" "lib/modules/$release/vmlinuz.unsigned" >image
	find "lib/modules/$release/kernel/"{drivers/infiniband,fs/{9p,configfs,netfs,overlayfs},net/9p} \
		-name '*.ko.xz' -exec xz --decompress --force {} +
	depmod --basedir . "$release"
}

# build_kernel NAME IMAGE FLAG...
build_kernel() {
	local image=$2
	options_of "$1" >options
	printf '%s\n' "${@:3}" >make-flags
	kbuild KCONFIG_ALLCONFIG="$PWD/options" allnoconfig
	if grep -vxFf build/.config options; then
		die "the options above did not reach the kernel's configuration"
	fi
	kbuild "${image##*/}" modules
	kbuild INSTALL_MOD_PATH="$PWD" modules_install
	cp "build/$image" image
}

# kernel_key COMPILER INPUT...: names a kernel's folder. COMPILER is a package.
kernel_key() {
	digest "$RECIPE" "$release" "$(dpkg-query --show rustc bindgen "$1")" "${@:2}"
}

# need_kernel NAME MINUTES: sets $folder to that of a kernel that the lab builds whole.
need_kernel() {
	local compiler=clang-19 how=(arch/x86/boot/bzImage LLVM=-19)
	case $1 in
	stock) compiler=gcc-14 how=(arch/x86/boot/bzImage CC=x86_64-linux-gnu-gcc-14) ;;
	arm64) how=(arch/arm64/boot/Image LLVM=-19 ARCH=arm64) ;;
	esac
	folder=/cache/$1-$(kernel_key "$compiler" "$(options_of "$1")")
	stage "$folder" "building the $1 kernel (about $2 minutes on two cores)" \
		build_kernel "$1" "${how[@]}"
}
