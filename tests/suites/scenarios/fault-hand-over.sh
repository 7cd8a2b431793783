# SPDX-License-Identifier: GPL-2.0
# A dead card is reset before it is let go, as ib_mthca switches DMA on before its own reset.
# drivers: rs
# wide: stock/tavor
# tables: small
# suite: more
# shellcheck source=tests/guest/faults/lib.sh
. /src/tests/guest/faults/lib.sh

INTERNAL_ERROR=1

expect_left_reset() {
	expect "the card" "$(card_says 1 '"\(.state) \(.fatal) \(.bus_master)"')" "reset false false"
	expect_released 1
}

echo "unbinding"
quieten
parameter catas_reset_disable 1
model fault 1 fatal event
wait_for 30 "the card's death" health_is 1 dead 0
unbind 1
expect_left_reset

echo "a probe that cannot take back what it has lent"
model fault 1 command CONF_SPECIAL_QP fail "$INTERNAL_ERROR"
model fault 1 command HW2SW_EQ fail "$INTERNAL_ERROR"
! bind 1 || fail "the probe succeeded without CONF_SPECIAL_QP"
expect_left_reset

modprobe ib_mthca "${DECLARED[@]}"
wait_for 30 "ib_mthca to take the card" is_registered 1
rmmod ib_mthca
declare_recovered
