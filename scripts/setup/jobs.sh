# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The test programs of a cluster that Debian has no binaries of. Part of scripts/setup/prepare.

# Debian's is tied to Open MPI, and this has a build for MPICH too.
MPI4PY=4.1.0

# Leaves the module here, and its tests in test/.
fetch_mpi4py() {
	find . -mindepth 1 -delete
	pip install --no-cache-dir --only-binary=:all: --target=. "mpi4py==$MPI4PY"
	pip download --no-cache-dir --no-deps --no-binary=mpi4py "mpi4py==$MPI4PY"
	tar --extract --no-same-owner --strip-components=1 --file="mpi4py-$MPI4PY.tar.gz" \
		"mpi4py-$MPI4PY/test"
	rm "mpi4py-$MPI4PY.tar.gz"
	python3 -m compileall -q test
}

# Leaves libfabric's tests in bin/, and their source in source/. Their own build needs autotools.
build_fabtests() {
	local list file compile
	list=$(mktemp)
	sed 's/^deb /deb-src /' /etc/apt/sources.list | cat - /etc/apt/sources.list >"$list"
	start_apt "Dir::Etc::SourceList \"$list\";"
	apt-get source --download-only --only-source libfabric
	unpack libfabric-dev
	mkdir bin objects source
	tar --extract --no-same-owner --strip-components=2 --directory=source --wildcards \
		--file="$(echo libfabric_*.orig.tar.*)" '*/fabtests'
	compile=(gcc -O1 -w -D_GNU_SOURCE -DHAVE_EPOLL -DHAVE___INT128 -Isource/include -Iusr/include)
	for file in source/{common/*.c,benchmarks/benchmark_shared.c,unit/common.c}; do
		"${compile[@]}" -c "$file" -o "objects/${file##*/}.o"
	done
	ar rc objects/shared.a objects/*.o
	for file in source/{benchmarks,functional,unit}/*.c; do
		grep -q '^int main' "$file" || continue
		"${compile[@]}" "$file" objects/shared.a -o "bin/fi_$(basename "$file" .c)" -lm \
			-Lusr/lib/x86_64-linux-gnu -lfabric -Wl,--allow-shlib-undefined
	done
	find . -mindepth 1 -maxdepth 1 ! -name bin ! -name source -exec rm -r {} +
}
