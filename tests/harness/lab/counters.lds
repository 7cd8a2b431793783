/* SPDX-License-Identifier: GPL-2.0 */
/* Tells tests/guest/counters where an instrumented module's counters are. */
SECTIONS {
	__llvm_prf_cnts 0 : {
		lab_counters_start = .;
		*(__llvm_prf_cnts)
		lab_counters_end = .;
	}
}
