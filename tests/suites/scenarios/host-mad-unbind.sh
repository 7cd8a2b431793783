# SPDX-License-Identifier: GPL-2.0
# A card is unbound while its firmware is still answering a MAD from the wire.
# drivers: rs
# kernels: debug
# suite: wide
# tables: small
# shellcheck source=tests/guest/faults/lib.sh
. /src/tests/guest/faults/lib.sh

quieten
# libibumad reads the ports of every card, which would use the delay up.
ports=$(sysfs_of 1)/ports
mount -t tmpfs none "$ports"
smpquery -C "$(name_of 0)" -D nodeinfo 0,1 >/dev/null
model fault 1 command MAD_IFC delay 8000
! smpquery -C "$(name_of 0)" -t 300 -D nodeinfo 0,1 || fail "card 1 answered at once"
umount "$ports"

# The MAD layer goes on to use its QP, so KASAN is the judge.
unbind 1
expect_released 1
