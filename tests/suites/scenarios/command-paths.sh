# SPDX-License-Identifier: GPL-2.0
# Commands go through the command register or, with fw_cmd_doorbell, the doorbell page.
# The parameter acts at load time and at run time.
# cards: sinai
# wide: stock/arbel
# worst-case: sinai arbel
# params:
# params: fw_cmd_doorbell=1
# shellcheck source=tests/guest/scenario.sh
. /src/tests/guest/scenario.sh

# A race of registrations and MAD queries takes path $1, and never path $2.
expect_path() {
	local used unused
	used=$(card_says 1 ".commands.$1")
	unused=$(card_says 1 ".commands.$2")
	run_case registration-race count=50
	expect_true "commands by $1" "$(card_says 1 ".commands.$1") - $used >= 200"
	expect "the count of commands by $2" "$(card_says 1 ".commands.$2")" "$unused"
}

paths=(hcr doorbell)
loaded=0
[[ -z $LAB_PARAMS ]] || loaded=1

expect_path "${paths[loaded]}" "${paths[1 - loaded]}"
parameter fw_cmd_doorbell $((1 - loaded))
expect_path "${paths[1 - loaded]}" "${paths[loaded]}"
parameter fw_cmd_doorbell "$loaded"
