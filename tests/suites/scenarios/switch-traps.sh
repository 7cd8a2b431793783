# SPDX-License-Identifier: GPL-2.0
# A switch tells the subnet manager of a link that comes or goes, until that answers.
# switch: yes
# suite: wide
# timeout: 300
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh
# shellcheck source=tests/guest/switch.sh
. /src/tests/guest/switch.sh

state_change() {
	field_of StateChange smpquery -D switchinfo 0,1
}

# The switch has a record, and so has each port of a card.
records_are() {
	(($(diag saquery NodeRecord | grep -c 'NodeRecord dump') == $1))
}

echo "a manager that sweeps only after a trap"
SM_SWEEP=0 manage_anew
wait_for 60 "OpenSM to know all nodes" records_are $(($(cabled_ports) + 1))
repressed=$(switch_says .traps.repressed)
lost=$(switch_counter 2 LinkDownedCounter)
model cable down card1:1
wait_for 60 "the trap to be repressed" switch_has ".traps.repressed > $repressed"
wait_for 60 "OpenSM to miss card 1" records_are "$(cabled_ports)"
expect "PortStateChange after the sweep" "$(state_change)" 0
expect "the links lost" "$(switch_counter 2 LinkDownedCounter)" $((lost + 1))
expect "the links lost, by the model" "$(switch_says '.ports[2].link_downed')" $((lost + 1))
expect "card 0's state" "$(port_says 0 state)" "4: ACTIVE"
model cable up switch0:2
wait_active

echo "no manager"
stop_sm
sent=$(switch_says .traps.sent)
model cable down card1:1
expect "PortStateChange" "$(state_change)" 1
wait_for 60 "the trap to be repeated" switch_has ".traps.sent >= $sent + 3"
model cable up
start_sm
wait_active
wait_for 60 "the new manager to repress the trap" switch_has '.traps.pending | not'

echo "a reboot under a manager"
model switch 0 reboot
wait_active
expect "the node behind the switch" "$(field_of Lid smpquery portinfo "$(lid_of 1)" 1)" "$(lid_of 1)"
