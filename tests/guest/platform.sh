# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the machine around the cards can do: sleep, kexec, and the events of a PCI Express slot.
# It needs tests/guest/lib.sh. CARD is 0 or 1, as the model counts them.

# --- With --root-ports

# port_of CARD: the address of its root port.
port_of() {
	local name=LAB_PORT$1
	[[ -v $name ]] || fail "card $1 is behind no root port; use --root-ports"
	echo "${!name}"
}

# inject_error CARD non-fatal|fatal: its root port reports a completion time-out or a malformed TLP.
inject_error() {
	local port status
	port=$(port_of "$1") || exit
	case $2 in
	non-fatal) status='\x00\x40\x00\x00' ;;
	fatal) status='\x00\x00\x04\x00' ;;
	*) fail "'$2' is not non-fatal or fatal" ;;
	esac
	modprobe aer_inject
	# The bus, device, function and uncorrectable status of a struct aer_error_inj, in one write.
	printf '%b' "\x00\x${port:8:2}\x00\x00$status" |
		dd of=/dev/aer_inject bs=32 conv=sync iflag=fullblock status=none
}

# reset_bridge CARD: resets the secondary bus of its root port.
reset_bridge() {
	local port
	port=$(port_of "$1") || exit
	echo 1 >"/sys/bus/pci/devices/$port/reset_subordinate"
}

# pull_card CARD: it vanishes, and its slot then reports that it is empty.
pull_card() {
	local port
	port=$(port_of "$1") || exit
	modprobe lab_slot
	model fault "$1" vanish >/dev/null
	echo "$port" >/sys/module/lab_slot/parameters/pull
}

# plug_card CARD: it also ends the card's other faults.
plug_card() {
	local port
	port=$(port_of "$1") || exit
	model fault "$1" clear >/dev/null
	echo "$port" >/sys/module/lab_slot/parameters/plug
}

# --- With --sleep

# enter_sleep freeze|disk PM_TEST
enter_sleep() {
	modprobe lab_awake || fail "the guest would not survive a sleep; use --sleep"
	echo "$2" >/sys/power/pm_test
	echo "$1" >/sys/power/state
}

# Suspends the devices and resumes them, with none of the later phases, and so without D3.
suspend_devices() {
	echo 1 >/sys/module/suspend/parameters/pm_test_delay
	enter_sleep freeze devices
}

# Goes through every phase, and wakes after three seconds.
suspend_to_idle() {
	enter_sleep freeze none
}

# Writes an image to the swap disk, and at once restores the memory from it.
hibernate() {
	modprobe virtio_blk
	wait_for 10 "the swap disk, which needs --sleep" test -b /dev/vda
	mkswap --quiet /dev/vda
	swapon /dev/vda
	echo /dev/vda >/sys/power/resume
	echo test_resume >/sys/power/disk
	enter_sleep disk none || return
	swapoff /dev/vda
}

# --- In any guest on x86-64

# Shuts the devices down and starts the same kernel anew. That runs the script again from its
# start, with no driver loaded and with LAB_KEXECS one higher.
kexec_again() {
	local arguments
	arguments=$(sed -E 's/ LAB_RESUME=[0-9,]+//' /proc/cmdline)
	kexec --kexec-file-syscall --load /lab/boot/image --initrd=/lab/boot/initramfs \
		--command-line="$arguments LAB_RESUME=$LAB_STEP,$((LAB_KEXECS + 1))" &&
		kexec --exec
	fail "kexec failed"
}
