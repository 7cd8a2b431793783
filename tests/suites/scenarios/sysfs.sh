# SPDX-License-Identifier: GPL-2.0
# The files under /sys/class/infiniband describe the card.
# cards: sinai arbel tavor
# wide: stock/sinai-old stock/arbel-compat
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

case $(card_kind) in
sinai*) wanted=(a0 MT25204 MT_03F0110001 1.2.0) ports=1 ;;
arbel) wanted=(a0 MT25208 MT_0370130002 5.3.0) ports="1 2" ;;
arbel-compat) wanted=(20 "MT25208 (MT23108 compat mode)" HP_0060000001 4.8.930) ports="1 2" ;;
tavor) wanted=(a1 MT23108 MT_0030000001 3.5.0) ports="1 2" ;;
esac

cd /sys/class/infiniband/mthca0
files=(hw_rev hca_type board_id fw_ver)
for index in "${!files[@]}"; do
	expect "${files[index]}" "$(<"${files[index]}")" "${wanted[index]}"
	expect "${files[index]}'s mode" "$(stat -c %a "${files[index]}")" 444
done
expect node_type "$(<node_type)" "1: CA"
expect "the ports" "$(cd ports && echo *)" "$ports"
expect "the user ABI" "$(<"$(echo device/infiniband_verbs/*)/abi_version")" 1

cd ports/1
expect state "$(<state)" "4: ACTIVE"
expect phys_state "$(<phys_state)" "5: LinkUp"
expect link_layer "$(<link_layer)" InfiniBand
expect_match rate "$(<rate)" '^[12]0 Gb/sec \(4X [SD]DR\)$'
expect "the other card's cap_mask" "$(</sys/class/infiniband/mthca1/ports/1/cap_mask)" 0x02510a68
expect "the subnet manager's cap_mask" "$(<cap_mask)" 0x02510a6a

# Six of the case's messages are 64 packets long.
sent=$(<counters/port_xmit_packets)
received=$(</sys/class/infiniband/mthca1/ports/1/counters/port_rcv_packets)
run_case send
expect_true "packets sent" "$(<counters/port_xmit_packets) - $sent > 6 * 64"
expect_true "packets received" \
	"$(</sys/class/infiniband/mthca1/ports/1/counters/port_rcv_packets) - $received > 6 * 64"
