# SPDX-License-Identifier: GPL-2.0
# Ten minutes of checked traffic and object churn on every CPU, through one storm after another.
# cards: sinai arbel arbel-compat tavor
# drivers: rs
# kernels: debug
# iommu: yes
# tables: small
# suite: soak
# timeout: 600
# shellcheck source=tests/faults/lib.sh
. /src/tests/faults/lib.sh

DURATION=${LAB_SOAK_SECONDS:-600}
MOST_RESETS=3
modes=(datagram connected)
storms=(cable manager noise fatal rebind)
kernel_work=("completions count=200" destroy-busy srq-out-of-order "flush-sends srq" "send qp=ud")
resets=(0 0)

# The churners may fail only while the weather is not calm.
set_weather() {
	echo "$1 $period" >/tmp/next-weather
	mv /tmp/next-weather /tmp/weather
}

has_played() {
	[[ -d /proc/${churners[$1]} ]] || fail "$(tail -n 5 "/out/churn-$1.errors")"
	grep -qx "calm $period" "/tmp/churn-$1"
}

storm_cable() {
	model cable down
	wait_for 30 "the links to go down" ports_are 1 DOWN
	model cable up
}

storm_manager() {
	stop_sm
	start_sm
}

storm_noise() {
	model cable noise 50 seed "$RANDOM"
	sleep 5
	model cable mend
}

# replace CARD COMMAND...: the command gives the card a new device.
replace() {
	# OpenSM does not reopen its device, and spins once that has gone.
	(($1 != 0)) || stop_sm
	"${@:2}"
	(($1 != 0)) || start_sm
	readdress "$1" "$mode"
}

rebind() {
	unbind "$1"
	bind "$1"
	resets[$1]=0
}

storm_rebind() {
	replace "$1" rebind "$1"
}

storm_fatal() {
	local kinds=("type 0" hang event "hang event")
	# More in quick succession, and the driver would rightly give the card up.
	((resets[$1] < MOST_RESETS)) || storm_rebind "$1"
	resets[$1]=$((resets[$1] + 1))
	replace "$1" break_card "$1" "${resets[$1]}" "${kinds[RANDOM % ${#kinds[@]}]}"
}

# Both cards must now serve IPoIB, the kernel's verbs and each churner.
enjoy_calm() {
	local cpu work
	wait_active
	wait_for 90 "IPoIB" answers_ping "$card"
	set_weather calm
	work=$((RANDOM % ${#kernel_work[@]}))
	from=$card run_cases <<<"${kernel_work[work]}"
	echo release >"$CONSUMER/run"
	for cpu in "${!churners[@]}"; do
		wait_for 120 "a good round on CPU $cpu" has_played "$cpu"
	done
	for cpu in 0 1; do
		health_is "$cpu" running "${resets[cpu]}" || fail "card $cpu has failed without cause"
	done
}

RANDOM=$LAB_SEED
mode=${modes[RANDOM % 2]}
echo "seed $LAB_SEED, $mode mode, $DURATION s"
ipoib_up "$mode"
period=0
set_weather calm
churners=()
for ((cpu = 0; cpu < $(nproc); cpu++)); do
	: >"/tmp/churn-$cpu"
	seed=$RANDOM
	taskset --cpu-list "$cpu" /lab/faults churn $((cpu % 2)) "$seed" /tmp/weather \
		>>"/tmp/churn-$cpu" 2>"/out/churn-$cpu.errors" &
	churners+=($!)
done
size=$((2048 + RANDOM % 8192))
ip netns exec card0 ping -i 0.5 -s "$size" 192.0.2.2 >/tmp/pings 2>&1 &

# The storms come in turn, and even the shortest run meets each kind.
first=$RANDOM
for ((start = SECONDS; SECONDS < start + DURATION || period < ${#storms[@]}; period++)); do
	storm=${storms[(first + period) % ${#storms[@]}]} card=$((RANDOM % 2))
	echo "$((SECONDS - start)) s: $storm, card $card"
	set_weather storm
	"storm_$storm" "$card" >/dev/null
	enjoy_calm
done
kill "${churners[@]}"

expect_intact 4
! grep -E 'wrong data|BAD CHECKSUM|truncated' /tmp/pings || fail "ping saw damage"
for card in 0 1; do
	expect_match "card $card's counters" "$(on "$card" nstat -asz IcmpInCsumErrors)" 'Errors +0 '
done
replies=$(grep -c 'bytes from' /tmp/pings)
echo "$period storms, $(cat /tmp/churn-? | wc -l) rounds of churn, $replies replies to ping"
