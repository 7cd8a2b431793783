# SPDX-License-Identifier: GPL-2.0
# Tavor's bridge loses its registers with each reset, and both drivers restore the same ones.
# cards: tavor
# worst-case: tavor
# root-ports: yes
# tables: small
# start: unloaded
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

# The split transaction controls, then the header, and its command register last.
RESTORED=({f8,fc,00,08,0c,10,14,18,1c,20,24,28,2c,30,34,38,3c,04}/4)

registers() {
	setpci -s "$LAB_PORT0" "${RESTORED[@]/%\/4/.l}"
}

expect_restored() {
	expect "what happened to the bridge" \
		"$(dmesg | sed -n 's/.*lab_bridge: \(write \)\?//p' | xargs)" "reset ${RESTORED[*]}"
	expect "the bridge's registers" "$(registers)" "$before"
	expect_not_logged "$LAB_PCI0: [Nn]o bridge found"
}

is_back() {
	(($(card_says 0 .resets) > resets)) && is_registered 0
}

read -ra small <<<"$LAB_PARAMS"
withhold 0 1
load_driver "${small[@]}"
offer 0 1
modprobe lab_bridge "port=$LAB_PORT0" pci_x=0

echo "a bridge without the PCI-X capability"
resets=$(card_says 0 .resets)
! bind 0 || fail "the probe succeeded"
expect_logged "$LAB_PCI0: .*bridge.* PCI-X capability"
expect "the count of resets" "$(card_says 0 .resets)" "$resets"
expect_released 0

echo "a probe"
echo 1 >/sys/module/lab_bridge/parameters/pci_x
setpci -s "$LAB_PORT0" CAP_PCIX+8.l=00100020 CAP_PCIX+c.l=00300040
before=$(registers)
forget_log
bind 0
expect_restored

echo "a card that is not below that bridge"
forget_log
bind 1
expect_logged "$LAB_PCI1: [Nn]o bridge found"
expect_not_logged lab_bridge

echo "a recovery"
resets=$(card_says 0 .resets)
forget_log
model fault 0 fatal
wait_for 60 "the card to come back" is_back
expect_restored
start_sm
wait_active
run_case send

unload_driver
rmmod lab_bridge
