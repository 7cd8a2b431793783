// SPDX-License-Identifier: GPL-2.0
#include "faults.h"

static const struct {
	const char *name, *usage;
	int words;
	void (*run)(int card, char **words);
} commands[] = {
	{ "hold", "", 0, hold },
	{ "exhaust", "RESOURCE...", 1, exhaust },
	{ "misuse", "", 0, misuse },
	{ "fuzz", "SEED ROUNDS", 2, fuzz },
	{ "race-errors", "", 0, race_errors },
	{ "sweep-user", "", 0, sweep_user },
	{ "sweep-kernel", "", 0, sweep_kernel },
};

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (argc >= 3 + commands[i].words && !strcmp(argv[1], commands[i].name)) {
			commands[i].run(atoi(argv[2]), argv + 3);
			return EXIT_SUCCESS;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stderr, "usage: faults %s CARD %s\n", commands[i].name, commands[i].usage);
	return EXIT_FAILURE;
}
