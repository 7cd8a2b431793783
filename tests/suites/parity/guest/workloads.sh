# SPDX-License-Identifier: GPL-2.0
# Runs every workload with $LAB_MODULE, from its loading to its unloading. Each step is marked in
# the transcript, and what it prints goes to a file of the same name in /out.
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

INTERNAL_ERROR=1
SIZES=(num_qp=5000 rdb_per_qp=8 num_cq=4096 num_mcg=64 num_mpt=0 num_mtt=65536 num_udav=1024
	log_mtts_per_seg=5)

exec {control}<>/dev/virtio-ports/model

# The same as "model", without the cost of starting programs. It sets $answer.
ask() {
	echo "$*" >&"$control"
	read -r answer <&"$control"
}

tell() {
	ask "$@"
	expect "the model's answer" "$answer" '{"ok":true}'
}

mark() {
	tell mark "$@"
}

# step NAME COMMAND...
step() {
	mark "$LAB_DRIVER $load $1"
	"${@:2}" >"/out/$load $1"
}

user() {
	step "user $*" /lab/workload "$@"
}

kernel() {
	mark "$LAB_DRIVER $load kernel $*"
	run_case "$@"
}

# Prints "PATH: MODE" for each file, then "PATH:LINE" for each line that can be read.
show_files() {
	find "$@" \( -name power -o -name gid_attrs -o -name counters \) -prune -o \
		-printf '%p mode: %M\n'
	grep -rsH --exclude-dir={power,gid_attrs,counters} '' "$@" || (($? == 2))
}

show_sysfs() (
	cd /sys/class
	show_files infiniband/mthca0/ infiniband_verbs/uverbs0/ | sort
)

# Once a port is up, the kernel's own datagrams move these.
show_counters() (
	cd /sys/class/infiniband/mthca0
	show_files ports/*/counters/* | sort
)

show_parameters() (
	cd "/sys/module/$LAB_MODULE"
	show_files parameters | sort
)

show_pci() (
	cd "/sys/bus/pci/devices/$LAB_PCI0"
	grep -H '' enable dma_mask_bits consistent_dma_mask_bits
	echo "driver: $(basename "$(readlink driver)")"
	irqs_of 0 | grep -o 'ib_mthca[^ ,]*@pci:'"$LAB_PCI0" | sed 's/^/interrupt: /'
	modinfo -F alias "$LAB_MODULE" | sort
)

describe_node() {
	echo -n "second card" >/sys/class/infiniband/mthca1/node_desc
}

show_refusal() {
	local said
	! said=$(bind 0 2>&1) || fail "the probe succeeded"
	echo "error: ${said##*: }"
}

# failed_probe FAULT...
failed_probe() {
	tell fault 0 "$@"
	step "probe with $*" show_refusal
	tell fault 0 clear
}

# The register that tune_pci changes, which must be put back for the next driver.
if [[ $LAB_CARD == tavor* ]]; then tuned=CAP_PCIX+2.w; else tuned=CAP_EXP+8.w; fi
untuned=$(setpci -s "$LAB_PCI0" "$tuned")

# The kernel would otherwise set this for the first driver alone.
for address in "$LAB_PCI0" "$LAB_PCI1"; do
	setpci -s "$address" LATENCY_TIMER=40
done

# Without ib_cm, whose farewell raises a trap that races with the unloading.
modprobe --all ib_umad ib_uverbs

load=default
step probe load_driver
step counters show_counters
user subnet
step devinfo ibv_devinfo -v
step sysfs show_sysfs
step parameters show_parameters
step pci show_pci
step description describe_node
user agents
from=1 kernel query-port
for qp in rc uc ud; do
	for name in send transitions query-qp flush-sends flush-receives bad-local-key solicited; do
		kernel "$name" "qp=$qp"
	done
done
for name in write "write qp=uc" read atomic fence datagram-source unsignalled signal-all notify \
	idle-flags long-lists "long-lists srq" full-queues refused srq-limit srq-out-of-order \
	srq-departure reuse established sq-drain migrate remote-errors retries cq-overrun wrong-qkey \
	multicast bad-creates bad-modifies; do
	read -ra words <<<"$name"
	kernel "${words[@]}"
done
if [[ -d /sys/class/infiniband/mthca0/ports/2 ]]; then
	kernel datagram-source port=2
	kernel migrate alt=2
fi
for name in traffic shapes attributes refusals; do
	user "$name"
done
step planted /lab/workload qkey "$PLANTED_QKEY"
ask status 0
expect "the count of accesses below 4 GiB" "$(jq '.dma.low | add' <<<"$answer")" 0
step remove unload_driver

load=tuned
step probe load_driver msi_x=0 tune_pci=1 fw_cmd_doorbell=1 "${SIZES[@]}"
user subnet
step devinfo ibv_devinfo -v
step parameters show_parameters
step pci show_pci
kernel notify
kernel multicast-chains count=32
user agents
user traffic
step remove unload_driver

load=faulty
withhold 1
tell fault 0 interrupts msix
step "probe with interrupts msix" load_driver "${SIZES[@]}"
step pci show_pci
step remove unbind 0
tell fault 0 clear
# This one has the most to undo. Each takes a second for the reset, so only the runs behind an IOMMU,
# which CI leaves out, have the rest.
failed_probe command MAD_IFC fail "$INTERNAL_ERROR"
if [[ -e /sys/bus/pci/devices/$LAB_PCI0/iommu ]]; then
	failed_probe interrupts all
	failed_probe command QUERY_DEV_LIM fail "$INTERNAL_ERROR"
	failed_probe command INIT_HCA fail "$INTERNAL_ERROR"
	failed_probe command SW2HW_EQ fail "$INTERNAL_ERROR" after 2
fi
unload_driver

mark
for address in "$LAB_PCI0" "$LAB_PCI1"; do
	setpci -s "$address" "$tuned=$untuned"
done
