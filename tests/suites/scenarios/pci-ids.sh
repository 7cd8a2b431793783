# SPDX-License-Identifier: GPL-2.0
# Each of the five devices is taken under Mellanox's vendor ID and under Topspin's.
# cards: sinai sinai-old arbel arbel-compat tavor
# start: unloaded
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

declare -A devices=([sinai]=6274 [sinai-old]=5e8c [arbel]=6282 [arbel-compat]=6278 [tavor]=5a44)
vendors=(15b3 1867)

# Card 1 leaves the bus, and returns under another vendor.
rebadge() {
	echo 1 >"/sys/bus/pci/devices/$LAB_PCI1/remove"
	model vendor 1 "0x$1"
	echo 1 >/sys/bus/pci/rescan
}

rebadge "${vendors[1]}"
load_driver
for card in 0 1; do
	cd "/sys/bus/pci/devices/$(address_of "$card")"
	expect "card $card's ID" "$(<vendor):$(<device)" "0x${vendors[card]}:0x${devices[$(card_kind)]}"
	expect "card $card's device" "$(name_of "$card")" "mthca$card"
	expect_match "the modules for card $card" "$(modprobe --resolve-alias "$(<modalias)")" \
		"^$LAB_MODULE$"
done
expect "the Topspin card's type" "$(<"$(sysfs_of 1)/hca_type")" "$(<"$(sysfs_of 0)/hca_type")"
cd /
unload_driver
rebadge "${vendors[0]}"
