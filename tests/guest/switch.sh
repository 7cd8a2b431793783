# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For scripts under --switch that have sourced scenario.sh. Card N is on the switch's port N + 1.

# switch_says FILTER: part of the switch's status, chosen by jq. It must exist and not be false.
switch_says() {
	model switch 0 status | jq --exit-status --raw-output "$1"
}

switch_has() {
	switch_says "$1" >/dev/null
}

# How many of the switch's ports have a card's cable.
cabled_ports() {
	if [[ $(card_kind) == sinai* ]]; then echo 2; else echo 4; fi
}

# diag TOOL ARGUMENT...: runs one of infiniband-diags from card 0.
diag() {
	"$1" -C "$(name_of 0)" -P 1 -t 5000 "${@:2}"
}

# field_of NAME TOOL ARGUMENT...: the value in a line of the form "NAME:.....VALUE".
field_of() {
	diag "${@:2}" | sed -n "s/^$1:\.*//p" | grep .
}

# switch_counter PORT NAME: as its performance agent gives it.
switch_counter() {
	field_of "$2" perfquery "$(switch_says .lid)" "$1"
}

# manage_anew: reboots the switch, and has a new OpenSM bring it up.
manage_anew() {
	stop_sm
	model switch 0 reboot
	start_sm
	wait_active
	wait_for 60 "the switch's traps to end" switch_has '.traps.pending | not'
}
