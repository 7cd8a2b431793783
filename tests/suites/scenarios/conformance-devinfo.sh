# SPDX-License-Identifier: GPL-2.0
# ibv_devinfo -v agrees with what real cards have printed.
# cards: sinai arbel tavor
# wide: stock/arbel-compat
# shellcheck source=tests/guest/conformance/programs.sh
. /src/tests/guest/conformance/programs.sh

LISTINGS=/src/tests/guest/conformance/real-cards

# varied_values CARD: the names and values that follow from the limits of a worst-case card.
varied_values() {
	# shellcheck disable=SC2016
	card_says "$1" '.limits | (65536 - pow(2; .log2_rsvd_qps)) as $qps | {
		max_qp: $qps,
		max_res_rd_atom: (4 * $qps),
		max_cq: (65536 - pow(2; .log2_rsvd_cqs)),
		max_mr: (131072 - pow(2; .log2_rsvd_mrws)),
		max_srq: (pow(2; .log_max_srqs) - pow(2; .log2_rsvd_srqs)),
		max_pd: (32768 - .num_rsvd_pds),
		max_qp_init_rd_atom: pow(2; .log_max_ra_req_qp),
		max_pkeys: pow(2; .log_max_pkey),
		pkey_tbl_len: pow(2; .log_max_pkey),
		local_ca_ack_delay
	} | to_entries[] | "\(.key) \(.value)"'
}

checked=0
for card in 0 1; do
	# Each name with its first value, which for a port's is that of port 1.
	declare -A shown=()
	while read -r name value; do
		: "${shown[${name%:}]:=$value}"
	done < <(ibv_devinfo -v -d "$(name_of "$card")" | grep :)
	declare -A varied=()
	if is_worst_case; then
		values=$(varied_values "$card")
		while read -r name value; do
			varied[$name]=$value
		done <<<"$values"
	fi

	while read -r cards name value; do
		[[ $cards == all || ,$cards, == *",$(card_kind),"* ]] || continue
		expect "$name of card $card" "${shown[$name]-}" "${varied[$name]-$value}"
		checked=$((checked + 1))
	done < <(grep '^[a-z]' "$LISTINGS")
done
# Card 0 has OpenSM's bit besides.
expect "card 1's port_cap_flags" "${shown[port_cap_flags]}" 0x02510a68
expect_true "the values checked" "$checked > 50"
echo "$checked values agree"
