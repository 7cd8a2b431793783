# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guest's part of witness-switch. The arguments are a function and its own.
# shellcheck source=tests/suites/witness/guest/lib.sh
. /src/tests/suites/witness/guest/lib.sh
# shellcheck source=tests/guest/switch.sh
. /src/tests/guest/switch.sh

# converse: has the switch forward, answer for each of its attributes, and send a trap.
converse() {
	local lid repressed
	lid=$(switch_says .lid)
	ipoib_up datagram
	expect_ping 0 -s 1001 192.0.2.2
	diag smpquery nodeinfo "$lid"
	diag smpquery sl2vl "$lid" 2
	diag smpquery vlarb "$lid" 2
	diag perfquery "$lid" 2
	repressed=$(switch_says .traps.repressed)
	model cable down card1:1
	wait_for 60 "the trap to be repressed" switch_has ".traps.repressed > $repressed"
}

# describe: prints the LIDs of the switch and of card 0, and the switch's GUID.
describe() {
	echo "$(switch_says .lid) $(lid_of 0) $(switch_says .guid)"
}

"$@"
