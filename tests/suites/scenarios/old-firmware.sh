# SPDX-License-Identifier: GPL-2.0
# Firmware older than the last release gets a warning, and the last release gets none.
# cards: sinai tavor
# start: unloaded
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

# Versions are logged with three digits in the last field.
case $(card_kind) in
sinai) old=1.1.999 current=1.2.000 ;;
arbel) old=5.2.999 current=5.3.000 ;;
arbel-compat) old=4.8.199 current=4.8.200 ;;
tavor) old=3.4.999 current=3.5.000 ;;
esac

original=$(card_says 0 .firmware)
model firmware 0 "$old"
model firmware 1 "$current"
forget_log
load_driver
expect_logged "$LAB_PCI0: HCA FW version $old is old \($current is current\)"
expect_not_logged "$LAB_PCI1: HCA FW version"
expect fw_ver "$(<"$(sysfs_of 0)/fw_ver")" "$old"
unload_driver
model firmware 0 "$original"
model firmware 1 "$original"
