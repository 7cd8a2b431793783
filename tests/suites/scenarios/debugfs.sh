# SPDX-License-Identifier: GPL-2.0
# The files in debugfs agree with the card.
# drivers: rs
# wide: stock/tavor
# shellcheck source=tests/guest/diagnosis.sh
. /src/tests/guest/diagnosis.sh

status=$(model status 1)
says() {
	jq --exit-status --raw-output "$1" <<<"$status"
}

limits=$(debug_file 1 limits)
expect_match "the limits" "$limits" "^firmware $(<"$(sysfs_of 1)/fw_ver")$"
expect_match "the limits" "$limits" "^max_cqes $(attribute_of 1 max_cqe)$"

answers=$(debug_file 1 answers)
queries="QUERY_FW QUERY_DEV_LIM QUERY_ADAPTER"
! is_tavor_family || queries=${queries/ / QUERY_DDR }
expect "the answers" "$(sed -E 's/( [0-9a-f]{8}){8}$//' <<<"$answers")" "$(for query in $queries; do
	printf "answer $LAB_PCI1 $query %03x:\n" {0..224..32}
done)"
read -r _ _ _ _ first second _ <<<"$answers"
expect "the version in the answer" "$((0x${first:4})).$((0x${second:4})).$((0x${second:0:4}))" \
	"$(<"$(sysfs_of 1)/fw_ver")"

profile=$(debug_file 1 profile)
for table in qp cq srq mpt; do
	expect_match "the profile" "$profile" \
		"^$table base=0x[0-9a-f]+ entries=$((1 << $(says ".profile.log_${table}s"))) "
done

resources=$(debug_file 1 resources)
expect_match "the resources" "$resources" "^mr used=$(says .objects.mpts) limit=[0-9]+ parameter=num_mpt$"
expect_match "the resources" "$resources" "^cq used=$(says .objects.cqs) limit=[0-9]+ parameter=num_cq$"
expect "the EQs" "$(debug_file 1 eqs | grep -oP 'eqn=\K[0-9]+ entries=[0-9]+' | sort -n)" \
	"$(model eqs 1 | jq --raw-output '.eqs[] | "\(.number) entries=\(.size)"')"

# A card that does not start has no folder, and leaves the answers that it gave in the log.
unbind 1
forget_log
parameter debug_level 1
model fault 1 command INIT_HCA fail 1
! bind 1 || fail "the probe succeeded although INIT_HCA failed"
parameter debug_level 0
expect "the logged answers" "$(dmesg | grep -o 'answer .*')" "$(grep -v QUERY_ADAPTER <<<"$answers")"
