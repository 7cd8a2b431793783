// SPDX-License-Identifier: GPL-2.0
/*
 * Is linked with an instrumented module, of which it runs nothing.  It fills the counters from
 * standard input, and LLVM's library writes them to $LLVM_PROFILE_FILE when it exits.
 */

#include <stdio.h>

char *__llvm_profile_begin_counters(void);
char *__llvm_profile_end_counters(void);

int main(void)
{
	char *counters = __llvm_profile_begin_counters();
	size_t size = __llvm_profile_end_counters() - counters;

	if (fread(counters, 1, size, stdin) == size && getchar() == EOF)
		return 0;
	fprintf(stderr, "the module has %zu bytes of counters, and the input has not\n", size);
	return 1;
}
