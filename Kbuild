# SPDX-License-Identifier: GPL-2.0
#
# The build outside the kernel's tree. MTHCA_KUNIT=y compiles the KUnit suites in.

# `make clean` reads this file without the kernel's configuration.
ifdef CONFIG_MODULES
ifndef CONFIG_64BIT
$(error ib_mthca_rs needs a 64-bit kernel, and this one is 32-bit)
endif
ifeq ($(MTHCA_KUNIT),y)
ifneq ($(CONFIG_KUNIT),y)
$(error MTHCA_KUNIT=y needs a kernel with CONFIG_KUNIT=y)
endif
endif
endif

obj-m := ib_mthca_rs.o

# In front, because `make in-tree` may have left older copies among the kernel's headers.
LINUXINCLUDE := -I$(src)/include $(LINUXINCLUDE)

layer := drivers/infiniband/rust/
driver := drivers/infiniband/hw/mthca_rs/
headers := $(src)/include/
with-tests := $(MTHCA_KUNIT)
include $(src)/$(driver)Makefile.crates

# See sys/inline_helpers.rs.
ifeq ($(CONFIG_X86_64)-$(CONFIG_RUST_INLINE_HELPERS),y-)
RUSTFLAGS_$(driver-o) += --cfg mthca_inline_helpers
endif

# The kernel's `warn_on!` and `static_branch_unlikely!` read the architecture's
# assembly from files under $OBJTREE, which packages of headers leave out. Each
# is the expansion of one C macro, so make them here and lead rustc to them.
ifeq ($(wildcard $(objtree)/rust/kernel/generated_arch_*_asm.rs),)
asm-of-reachable := ARCH_WARN_REACHABLE
asm-of-static_branch := ARCH_STATIC_BRANCH_ASM("{symb} + {off} + {branch}", "{l_yes}")
asm-of-warn := ARCH_WARN_ASM("{file}", "{line}", "{flags}", "{size}")
asm-files := $(patsubst %,rust/kernel/generated_arch_%_asm.rs,reachable static_branch warn)
asm-users := $(addprefix $(obj)/,$(rdma-o) $(driver-o))
targets += $(asm-files)

quiet_cmd_arch_asm = RSCPP   $@
      cmd_arch_asm = echo '::kernel::concat_literals!($(asm-of-$*))' | \
	$(CPP) $(c_flags) -include linux/bug.h -include linux/jump_label.h -xc -P - | \
	grep '^::kernel' >$@

$(addprefix $(obj)/,$(asm-files)): $(obj)/rust/kernel/generated_arch_%_asm.rs: FORCE
	$(call if_changed_dep,arch_asm)

$(asm-users): $(addprefix $(obj)/,$(asm-files))
$(asm-users): private RUSTC_OR_CLIPPY := OBJTREE=$(abspath $(obj)) $(RUSTC_OR_CLIPPY)
endif
