# SPDX-License-Identifier: GPL-2.0
# A card with checksum offload makes and checks IPoIB's sums, and no wrong one passes for right.
# cards: sinai,checksum
# drivers: rs
# wide: stock/sinai,checksum/c stock/arbel,checksum/rs stock/arbel,checksum/c
# worst-case: sinai,checksum arbel,checksum
# tables: small
# suite: wide
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

# vouched_for DAMAGE...: for each, whether card 1's kernel may skip its own check of such a packet.
vouched_for() {
	python3 -B /src/tests/guest/checksums.py "$@" | xargs
}

ipoib_up datagram
for card in 0 1; do
	features=$(on "$card" ethtool --show-features ib)
	expect_match "card $card's features" "$features" '^rx-checksumming: on'
	expect_match "card $card's features" "$features" 'tx-checksum-ipv4: on'
done

expect_intact 4
# The card leaves fragments, ICMP and IPv6 to the kernel.
expect_ping 0 -s 5000 -p 5aa5 192.0.2.2
expect_ping 1 2001:db8::1
for card in 0 1; do
	for count in inserted good; do
		expect_true "card $card's $count sums" "$(card_says "$card" ".checksums.$count") > 2048"
	done
	expect "card $card's count of bad sums" "$(card_says "$card" .checksums.bad)" 0
done

# GRO would check the sums itself, and vouch for them in the same way.
on 1 ethtool --features ib gro off
expect "the verdicts" "$(vouched_for none high-byte low-byte ip-header none)" "yes no no no yes"
expect "card 1's count of bad sums" "$(card_says 1 .checksums.bad)" 3
expect_match "card 1's counters" "$(on 1 nstat -asz UdpInCsumErrors)" '^UdpInCsumErrors +2 '
on 1 ethtool --features ib rx off
expect "the verdict without offload" "$(vouched_for none)" no
