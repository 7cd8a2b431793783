# SPDX-License-Identifier: GPL-2.0
#
# One module from three crates: the RDMA bindings, the safe `rdma` layer and
# the driver. MTHCA_KUNIT=y compiles the KUnit suites in.

layer := drivers/infiniband/rust
driver := drivers/infiniband/hw/mthca_rs

obj-m := ib_mthca_rs.o
ib_mthca_rs-y := $(layer)/bindings/rdma_bindings.o $(layer)/rdma/rdma.o \
	$(layer)/shims.o $(driver)/mthca_rs.o $(driver)/trace_events.o

ccflags-y := -I$(src)/include
rustflags-y := -L $(obj)/$(layer)

ifeq ($(MTHCA_KUNIT),y)
ifneq ($(CONFIG_KUNIT),y)
$(error MTHCA_KUNIT=y needs a kernel with CONFIG_KUNIT=y)
endif
rustflags-y += --cfg mthca_kunit
endif

# objtool knows only some of core's panic functions by name, and takes a call of
# any other to fall through into what follows. rustc's own option leaves out
# the trap after such a call, but LLVM's does not.
ifdef CONFIG_OBJTOOL
rustflags-y += -Ztrap-unreachable=no -Cllvm-args=-trap-unreachable
endif

# Kbuild knows nothing of dependencies between crates, so each library leaves
# its metadata where its users look for it.
RUSTFLAGS_$(layer)/bindings/rdma_bindings.o := \
	--emit=metadata=$(obj)/$(layer)/librdma_bindings.rmeta
RUSTFLAGS_$(layer)/rdma/rdma.o := --extern rdma_bindings \
	--emit=metadata=$(obj)/$(layer)/librdma.rmeta
# Most loops of the data path run once or twice, and unrolling them costs more
# than it saves.
RUSTFLAGS_$(driver)/mthca_rs.o := --extern rdma -Cllvm-args=-unroll-runtime=false

# Enums in callback signatures must keep their C names for CFI.
$(obj)/$(layer)/bindings/rdma_bindings.o: private rust_allowed_features := cfi_encoding

$(obj)/$(layer)/bindings/rdma_bindings.o: $(obj)/$(layer)/bindings/generated.rs
$(obj)/$(layer)/rdma/rdma.o: $(obj)/$(layer)/bindings/rdma_bindings.o
$(obj)/$(driver)/mthca_rs.o: $(obj)/$(layer)/rdma/rdma.o

# The bindings crate includes bindgen's output by this name.
export RDMA_BINDINGS := $(abspath $(obj)/$(layer)/bindings/generated.rs)

targets += $(layer)/bindings/generated.rs
clean-files += $(layer)/librdma_bindings.rmeta $(layer)/librdma.rmeta

# bindgen must see the kernel's own C flags, less those that libclang rejects.
# The kernel keeps that list private to rust/Makefile, so read it from there.
ifdef CONFIG_CC_IS_GCC
gcc_only_flags = $(shell sed -n '/^bindgen_skip_c_flags :=/,/^$$/{s/.*:=//;s/\\$$//;p}' \
	$(srctree)/rust/Makefile)
libclang_flags = -w --target=$(shell $(CC) -dumpmachine)
endif

bindgen_flags = $(shell grep -Ev '^$(pound)|^$$' $(src)/$(layer)/bindings/bindgen_parameters)

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = \
	$(BINDGEN) $< $(bindgen_flags) --rust-target 1.85 --use-core \
		--ctypes-prefix ffi --no-debug '.*' --no-doc-comments \
		--no-recursive-allowlist --default-non-copy-union-style manually_drop \
		-o $@ -- $(filter-out $(gcc_only_flags) $(CC_FLAGS_LTO), $(c_flags)) \
		$(libclang_flags) -fno-builtin -D__BINDGEN__ -DMODULE

$(obj)/$(layer)/bindings/generated.rs: $(src)/include/rdma_rs/bindings.h FORCE
	$(call if_changed_dep,bindgen)
