# SPDX-License-Identifier: GPL-2.0
# A card's trap is forwarded to the subnet manager, wherever that has moved.
# cards: sinai
# wide: stock/tavor
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

is_led_by() {
	(($(<"$(sysfs_of $((1 - $1)))/ports/1/sm_lid") == $(lid_of "$1")))
}

stop_sm
for manager in 1 0; do
	sender=$((1 - manager))
	log=/out/opensm-$manager.log
	guid=$(ibstat -p "$(name_of "$manager")" | head -n 1)
	OSM_CACHE_DIR=/tmp opensm --guid "$guid" --timeout 1000 -d 2 --log_file "$log" >/dev/null &
	opensm=$!
	wait_for 60 "the subnet manager on card $manager" grep -qs "SUBNET UP" "$log"
	is_led_by "$manager" || fail "card $sender has not learnt of the new subnet manager"

	notice="Received Generic Notice.* from LID:$(lid_of "$sender") "
	! grep "$notice" "$log" || fail "a trap came before the card sent one"
	model trap "$sender" 1
	wait_for 30 "card $sender's trap" grep -q "$notice" "$log"
	kill -KILL "$opensm"
	wait "$opensm" 2>/dev/null || true
done
