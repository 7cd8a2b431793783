// SPDX-License-Identifier: GPL-2.0
/* crowd COUNT: holds so many QPs, CQs and MRs on the first card, in one context, until killed. */
#include "../../faults/faults.h"

int main(int argc, char **argv)
{
	/* It comes with one CQ and one MR. */
	struct session session = furnished(0);
	__u32 ring_key = session.mr.number;

	expect_eq(argc, 2);
	expect_ok(add_qp(&session));
	for (int made = 1; made < atoi(argv[1]); made++) {
		expect_ok(add_cq(&session));
		expect_ok(add_qp(&session));
		expect_ok(register_range(&session, ring_address(), PAGE, 0, true));
		session.mr.number = ring_key;
	}
	puts("ready");
	fclose(stdout);
	pause();
}
