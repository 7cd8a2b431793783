# SPDX-License-Identifier: GPL-2.0
#
# For people. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build
OUTPUT ?= build

# $(call quote,TEXT): TEXT as one word for the shell.
quote = '$(subst ','\'',$(1))'
# $(call option,NAME,VARIABLE): --NAME=value, if the variable was set on the command line.
option = $(if $(filter command line,$(origin $(2))),--$(1)=$(call quote,$($(2))))
guest_options = $(call option,driver,DRIVER) $(call option,card,CARD) $(call option,kernel,KERNEL)
test_names = $(foreach name,$(TEST),$(call quote,$(name)))

.PHONY: module demo test test-wide parity conformance soak bench lint clean help

module:
	@scripts/check-kdir $(call quote,$(KDIR)) $(call quote,$(OUTPUT))
	$(MAKE) -C $(call quote,$(KDIR)) M=$(CURDIR) MO=$(abspath $(OUTPUT)) modules
	@echo Built $(OUTPUT)/ib_mthca_rs.ko

demo:
	@scripts/lab run $(guest_options) tests/guest/demo.sh

test:
	@scripts/lab test $(guest_options) $(test_names)

parity:
	@scripts/lab test $(call option,card,CARD) parity

test-wide:
	@scripts/lab test $(guest_options) --suite=wide

conformance:
	@scripts/lab test $(guest_options) 'conformance-*'

soak:
	@scripts/lab test $(guest_options) --suite=soak

bench:
	@scripts/lab bench $(call option,card,CARD)

lint:
	@scripts/lab exec scripts/lint

clean:
	rm -rf build

define help
make [KDIR=TREE]   Build build/ib_mthca_rs.ko against a prepared Linux 7.3 tree
                   (default: the running kernel's). LLVM= and CC= are passed on.
make demo          Carry IPoIB traffic between two modelled cards in QEMU.
make test          Run the unit tests, the scenarios and parity.
make test TEST=X   Run only X: a scenario's name, or kunit, model or lab.
make test-wide     Run the scenarios and cards for which make test has no time.
make parity        Compare what the cards and users see with each driver. Takes CARD=.
make conformance   Run unmodified RDMA programs on every card, with both drivers.
make soak          Run the long random tests, with a new seed each time.
make bench         Measure both drivers and compare them. Takes CARD=.
make lint          Run the linters and check the formatting.
make clean         Remove build/. The lab's cache stays.

demo takes DRIVER=rs|c|mixed, KERNEL=stock|debug and
CARD=sinai|sinai-old|arbel|arbel-compat|tavor. With test, conformance and soak,
these choose among the runs that the scenarios declare. The lab sets up what it
needs on first use. See Documentation/lab.rst and scripts/lab --help.
endef

help:
	@:$(info $(help))
