# SPDX-License-Identifier: GPL-2.0
# tune_pci raises the size of the card's reads to 4096 bytes; without it, the size survives reset.
# cards: sinai tavor
# start: unloaded
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

if [[ $(card_kind) == tavor ]]; then
	register=CAP_PCIX+2.w label='RBC=' set_1024=0004:000c
else
	register=CAP_EXP+8.w label='MaxReadReq ' set_1024=3000:7000
fi

expect_size() {
	expect_match "the configuration" "$(lspci -vv -s "$LAB_PCI0" 2>/dev/null)" "$label$1 "
}

withhold 1
original=$(setpci -s "$LAB_PCI0" "$register")
setpci -s "$LAB_PCI0" "$register=$set_1024"
load_driver
is_registered 0
expect_size 1024
unload_driver

load_driver tune_pci=1
is_registered 0
expect_size 4096
unload_driver
setpci -s "$LAB_PCI0" "$register=$original"
