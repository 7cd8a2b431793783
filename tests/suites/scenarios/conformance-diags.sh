# SPDX-License-Identifier: GPL-2.0
# What infiniband-diags on card 0 learn of card 1 over the cable agrees with its sysfs.
# cards: sinai
# wide: stock/tavor stock/arbel stock/arbel-compat
# suite: more
# shellcheck source=tests/guest/conformance/programs.sh
. /src/tests/guest/conformance/programs.sh

far=$(sysfs_of 1)
lid=$(($(<"$far/ports/1/lid")))
guid=0x$(tr -d : <"$far/node_guid")
here=(--Ca "$(name_of 0)" --Port 1 --timeout 5000)

# field NAME: its value in the output of smpquery or perfquery.
field() {
	sed -n "s/^$1:\.*//p" /tmp/client
}

ask() {
	"$1" "${here[@]}" "${@:2}" >/tmp/client 2>&1 || fail_pair "$* failed"
}

ibstat "${far##*/}" 1 >/tmp/client
expect_output client '^State: Active'
expect_output client '^Physical state: LinkUp'
expect_output client "^Base lid: $lid\$"

ask smpquery nodeinfo "$lid"
expect "the GUID by LID" "$(field Guid)" "$guid"
ask smpquery --Direct nodeinfo 0,1
expect "the GUID by directed route" "$(field Guid)" "$guid"
ask smpquery nodedesc "$lid"
expect "the description" "$(field 'Node Description')" "$(<"$far/node_desc")"
ask smpquery portinfo "$lid" 1
expect "the port" "$(field Lid) $(field LinkState) $(field LinkWidthActive) $(field NeighborMTU)" \
	"$lid Active 4X 2048"
expect "the capabilities" "$(($(field CapMask)))" "$(($(<"$far/ports/1/cap_mask")))"
ask smpquery pkeys "$lid" 1
expect_output client '^ +0: 0xffff 0x0000'
expect_output client "^$(limit_of 1 log_max_pkey 64) pkeys capacity"
ask smpquery sl2vl "$lid" 1
expect_output client '^ports: in +0, out +0: (\| 0){16}'
ask smpquery vlarb "$lid" 1
expect_output client '^# High priority VL Arbitration Table'
ask sminfo
expect_output client 'SMINFO_MASTER'
ask ibnetdiscover
expect_output client "^caguid=$(printf '%#x' "$guid")"
ask saquery --src-to-dst "$(($(<"$(sysfs_of 0)/ports/1/lid"))):$lid"
expect_output client "dlid\.+$lid\$"

is_pong() {
	ibping "${here[@]}" --timeout 500 --count 1 "$lid" | grep ' 1 received'
}

ibping --Server --Ca "${far##*/}" --Port 1 &
wait_for 30 "the ibping server" is_pong
ask ibping --flood --count 200 "$lid"
expect_output client '^200 packets transmitted, 200 received'

ask perfquery --reset_after_read "$lid" 1
expect_true "the packets received" "$(field PortRcvPkts) >= 200"
expect "the receive errors" "$(field PortRcvErrors)" 0
ask perfquery "$lid" 1
expect_true "the packets received since the reset" "$(field PortRcvPkts) < 200"
