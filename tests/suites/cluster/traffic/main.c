// SPDX-License-Identifier: GPL-2.0
/*
 * Checked traffic between the hosts of a cluster.
 *
 * It prints a dot for each round, and on its standard error what else happens. Wrong data ends it
 * with status 1, and a verb or a request that fails with VERB_FAILED.
 */
#include <fcntl.h>

#include "traffic.h"

struct sockaddr_in socket_address(const char *address, int port)
{
	struct sockaddr_in result = { .sin_family = AF_INET, .sin_port = htons(port) };

	must(inet_pton(AF_INET, address, &result.sin_addr) == 1);
	return result;
}

/* Waits for the partner, and takes its data in return. Host 0's is host 1, and so on. */
void trade(const char *name, void *data, size_t size)
{
	const char *host = getenv("LAB_HOST");
	char path[128];
	int fd;

	must(host);
	snprintf(path, sizeof(path), "/shared/%s.%d", name, atoi(host));
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
	must(write(fd, data, size) == (ssize_t)size && !close(fd));
	snprintf(path, sizeof(path), "/shared/%s.%d", name, atoi(host) ^ 1);
	while ((fd = open(path, O_RDONLY)) < 0)
		usleep(PAUSE_US);
	while (pread(fd, data, size, 0) != (ssize_t)size)
		usleep(PAUSE_US);
	close(fd);
}

static uint32_t word_at(size_t index, uint32_t seed)
{
	return index ? (seed * 65537 + index) * 2654435761u : seed;
}

/* The first word is the seed. */
void fill(void *buffer, size_t size, uint32_t seed)
{
	for (size_t i = 0; i < size / sizeof(seed); i++)
		((uint32_t *)buffer)[i] = word_at(i, seed);
}

void check(const char *what, const void *buffer, size_t size, uint32_t seed)
{
	for (size_t i = 0; i < size / sizeof(seed); i++) {
		if (((const uint32_t *)buffer)[i] != word_at(i, seed))
			errx(EXIT_FAILURE, "word %zu of %s %u is wrong", i, what, seed);
	}
}

void count_round(void)
{
	must(write(STDOUT_FILENO, ".", 1) == 1);
	usleep(PAUSE_US);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} kinds[] = {
		{ "rc", run_rc },
		{ "tcp", run_tcp },
		{ "announcer", run_announcer },
		{ "members", run_members },
	};

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name))
			return kinds[i].run(argc - 1, argv + 1);
	}
	errx(EXIT_FAILURE, "usage: traffic rc|tcp|announcer|members ARGUMENT...");
}
