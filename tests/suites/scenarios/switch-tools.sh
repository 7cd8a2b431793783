# SPDX-License-Identifier: GPL-2.0
# The stock tools read the switch as OpenSM has configured it.
# switch: yes
# suite: wide
# timeout: 300
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh
# shellcheck source=tests/guest/switch.sh
. /src/tests/guest/switch.sh

switch=$(switch_says .lid)
guid=$(switch_says .guid)
lids=("$(lid_of 0)" "$(lid_of 1)")
speed=DDR lane=5.0
[[ $(card_kind) != tavor ]] || speed=SDR lane=2.5
expect "the number of different LIDs" "$(printf '%s\n' 0 "$switch" "${lids[@]}" | sort -u | wc -l)" 4

# show TOOL ARGUMENT...: leaves its output in $output. It must not complain.
show() {
	output=$(diag "$@" 2>/tmp/complaints)
	echo "$output"
	expect "what $1 complained of" "$(</tmp/complaints)" ""
}

show ibnetdiscover
expect_match ibnetdiscover "$output" "^Switch\s+8 \"S-${guid#0x}\".*\"switch0\" base port 0 lid $switch "
expect "the number of adapters" "$(grep -c '^Ca' <<<"$output")" 2
for card in 0 1; do
	node=$(tr -d : <"$(sysfs_of "$card")/node_guid")
	expect_match ibnetdiscover "$output" "^\[$((card + 1))\]\s+\"H-$node\"\[1\].* lid ${lids[card]} 4x$speed"
done

show iblinkinfo
for card in 0 1; do
	expect_match iblinkinfo "$output" \
		"^ +$switch +$((card + 1))\[.*4X +$lane Gbps +Active/ +LinkUp\)==> +${lids[card]} +1\["
done
expect "the number of idle ports" "$(grep -c 'Down/ *Polling' <<<"$output")" $((8 - $(cabled_ports)))

show ibroute "$switch"
expect_match ibroute "$output" "^$(printf 0x%04x "$switch") 000 "
expect_match ibroute "$output" "^$(($(cabled_ports) + 1)) valid lids dumped"
for card in 0 1; do
	expect_match ibroute "$output" "^$(printf '0x%04x %03d' "${lids[card]}" $((card + 1))) "
done

for card in 0 1; do
	show ibtracert "${lids[card]}" "${lids[1 - card]}"
	expect_match ibtracert "$output" "^\[1\] -> switch port \{$guid\}\[$((card + 1))\] lid $switch-"
	expect_match ibtracert "$output" "^\[$((2 - card))\] -> ca port .* lid ${lids[1 - card]}-"
done

echo "routes that are directed for all or part of the way"
node=0x$(tr -d : <"$(sysfs_of 1)/node_guid")
expect "the node behind port 2" "$(field_of Guid smpquery -D nodeinfo 0,1,2)" "$node"
expect "the same from the switch's LID" "$(field_of Guid smpquery -c nodeinfo "$switch" 0,2)" "$node"

echo "the counters"
stop_sm
show perfquery "$switch" 2
expect_true "the packets to card 1" "$(switch_counter 2 PortXmitPkts) > 0"
diag perfquery --Reset_only "$switch" 2
for _ in 1 2 3; do
	diag smpquery nodeinfo "${lids[1]}" >/dev/null
done
# A MAD with its headers and its ICRC has 72 words.
for pair in PortXmitPkts=3 PortRcvPkts=3 PortXmitData=216 PortRcvData=216; do
	expect "${pair%=*}" "$(switch_counter 2 "${pair%=*}")" "${pair#*=}"
done
expect "the model's count" "$(switch_says '.ports[2].transmit_packets')" 3
