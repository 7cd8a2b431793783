# SPDX-License-Identifier: GPL-2.0
#
# For people. The kernel's build system reads Kbuild instead.

# The running kernel's tree: the one that the package has prepared, or else its own.
release := $(shell uname -r)
KDIR ?= $(firstword $(wildcard /var/cache/ib-mthca-rs/$(release)) /lib/modules/$(release)/build)
named_kdir := $(if $(filter-out file,$(origin KDIR)),$(KDIR))
OUTPUT ?= build

# $(call quote,TEXT): TEXT as one word for the shell.
quote = '$(subst ','\'',$(1))'
# $(call option,NAME,VARIABLE): --NAME=value, if the variable was set on the command line.
option = $(if $(filter command line,$(origin $(2))),--$(1)=$(call quote,$($(2))))
# The lab has one kernel for arm64, which bears that name.
arch = $(if $(filter command line,$(origin ARCH)),$(filter-out x86 x86_64 amd64,$(ARCH)))
kernel_option = $(if $(arch),$(arm64_option),$(call option,kernel,KERNEL))
arm64_option = $(if $(filter-out arm64 aarch64,$(arch)),$(error ARCH must be x86_64 or arm64)) \
	$(if $(call option,kernel,KERNEL),$(error ARCH=arm64 takes no KERNEL)) --kernel=arm64
guest_options = $(call option,driver,DRIVER) $(call option,card,CARD) $(kernel_option)
test_options = $(guest_options) $(call option,journal,JOURNAL)
test_names = $(foreach name,$(TEST),$(call quote,$(name)))

# Each is `scripts/lab test --suite NAME`.
suite_targets := $(addprefix test-,more wide worst-case arm64 configs in-tree from-source dkms \
	released launcher boots fuzz cluster)
every_test := test cluster $(suite_targets) test-package conformance witnesses soak coverage bench

.PHONY: module consumer install uninstall in-tree in-tree-undo deb demo $(every_test) \
	test-all test-hardware parity docs lint clean help

module:
	@scripts/check-kdir $(call quote,$(KDIR)) $(call quote,$(OUTPUT))
	$(MAKE) -C $(call quote,$(KDIR)) M=$(CURDIR) MO=$(abspath $(OUTPUT)) modules
	@echo Built $(OUTPUT)/ib_mthca_rs.ko

consumer:
	@scripts/check-kdir $(call quote,$(KDIR)) build
	$(MAKE) -C $(call quote,$(KDIR)) M=$(CURDIR)/tests/guest/consumer MO=$(CURDIR)/build/consumer modules

install uninstall:
	@scripts/install $@ $(call quote,$(KDIR)) $(call quote,$(OUTPUT))

in-tree:
	@scripts/in-tree add $(call quote,$(named_kdir))

in-tree-undo:
	@scripts/in-tree remove $(call quote,$(named_kdir))

deb:
	@scripts/package/build-deb $(call quote,$(OUTPUT))

demo:
	@scripts/lab run $(guest_options) tests/guest/demo.sh

cluster:
	@scripts/lab run --topology tests/guest/mpi/cluster.yaml $(call option,kernel,KERNEL) \
		--package openmpi-bin --package libopenmpi-dev tests/guest/mpi/demo.sh

test:
	@scripts/lab test $(test_options) $(test_names)

parity:
	@scripts/lab test $(call option,card,CARD) $(call option,journal,JOURNAL) parity

$(suite_targets): test-%:
	@scripts/lab test $(test_options) --suite=$* $(test_names)

test-all:
	@scripts/test-all $(every_test)

test-package:
	@tests/suites/package/run

test-hardware:
	@PYTHONPATH=tests/harness:tests/suites python3 -B -m hardware $(call option,cards,CARDS) \
		$(call option,driver,DRIVER) $(test_names)

conformance:
	@scripts/lab test $(test_options) 'conformance-*'

witnesses:
	@scripts/lab test $(test_options) --suite=witness

soak:
	@scripts/lab test $(test_options) --suite=soak

coverage:
	@scripts/lab exec python3 -m line_coverage $(test_names)

bench:
	@scripts/lab bench $(call option,card,CARD)

docs:
	@scripts/lab exec scripts/docs

lint:
	@scripts/lab exec scripts/lint

clean:
	rm -rf build

define help
Building
  make [KDIR=TREE]       Build build/ib_mthca_rs.ko against a prepared Linux tree
                         (default: the running kernel's). LLVM= and CC= are passed on.
  make install           Install the module for that kernel, with its files in /etc.
                         Takes DESTDIR=, INSTALL_MOD_PATH= and INSTALL_MOD_DIR=.
  make uninstall         Undo that. Takes the same, and KERNELRELEASE= in place of KDIR=.
  make deb               Build a DKMS package for Debian trixie, in build/.
  make in-tree KDIR=TREE Put the driver into a Linux source tree; in-tree-undo takes it out.
  make consumer          Build the test module that test-hardware needs. Takes KDIR=.
  make docs              Build the manual and the rdma crate's reference in build/docs/.
  make clean             Remove build/. The lab's cache stays.

Testing
  make demo              Carry IPoIB traffic between two modelled cards in QEMU.
  make cluster           Run an MPI job on four hosts and two switches. Takes KERNEL=.
  make test              Run the quick tests: unit tests, scenarios and parity.
  make test TEST=X       Run only X: a scenario's name, kunit, compile-fail, model or lab.
  make test-more         Run the longer tests of CI, the debug kernel included.
  make test-wide         Run the scenarios and cards for which CI has no time.
  make test-worst-case   Run the scenarios of both drivers on cards that take every liberty.
                         LAB_SEED=N varies how they do.
  make test-arm64        Run scenarios on arm64, and check the barriers in its object code.
  make test-configs      Build and run on other kernel configurations, and the newest rustc.
  make test-in-tree      Build and run the driver as part of the kernel's tree.
  make test-from-source  Run the lab as it will be once Debian has dropped the binaries.
  make test-dkms         Install with DKMS alone, without Debian's tools.
  make test-released     Build the last release's driver against today's rdma crate, and run it.
  make test-package      Install, boot and remove the package in a Debian guest.
  make test-launcher     Try the options of scripts/lab run in guests.
  make test-boots        Boot 200 guests, two at a time.
  make test-cluster      Run MPI, UCX and libfabric on clusters, and make those fail.
  make test-fuzz         Fuzz the driver's decoders, for LAB_FUZZ_SECONDS (default: 120).
  make parity            Compare what the cards and users see with each driver. Takes CARD=.
  make conformance       Run unmodified RDMA programs on every card, with both drivers.
  make witnesses         Run the tests with Wireshark, with two hosts and with iPXE.
  make soak              Run the long random tests, with a new seed each time.
  make coverage          Measure which lines the tests run, into build/coverage/.
  make bench             Measure both drivers and compare them. Takes CARD=.
  make test-all          Run all those tests, and end with a table. Carries on if interrupted.
  make test-hardware     Run the scenarios on this host's real cards, as root. Takes
                         CARDS="ADDRESS [ADDRESS]", DRIVER= and TEST=.
  make lint              Run the linters and check the formatting.

demo takes DRIVER=rs|c|mixed, KERNEL=stock|small|debug|strict or ARCH=arm64, and
CARD=sinai|sinai-old|arbel|arbel-compat|tavor. With the targets that run tests,
these choose among the runs that the tests declare. JOURNAL=FILE lets a suite
carry on after an interruption. The lab sets up what it needs on first use. See
Documentation/lab.rst and scripts/lab --help.
endef

help:
	@:$(info $(help))
