// SPDX-License-Identifier: GPL-2.0
/* tcp OWN_ADDRESS PEER_ADDRESS PORT: exchanges data for ever. The lower address listens. */
#include <sys/socket.h>

#include "traffic.h"

static int connect_ends(const char *own, const char *peer, const char *port)
{
	struct sockaddr_in here = socket_address(own, atoi(port));
	struct sockaddr_in there = socket_address(peer, atoi(port));
	int fd = socket(AF_INET, SOCK_STREAM, 0), unused = 0;
	bool listens = strcmp(own, peer) < 0;
	char name[64];

	must(!bind(fd, (struct sockaddr *)&here, sizeof(here)));
	must(!listens || !listen(fd, 1));
	snprintf(name, sizeof(name), "tcp-%s", port);
	trade(name, &unused, sizeof(unused));
	if (listens)
		return accept(fd, NULL, NULL);
	must(!connect(fd, (struct sockaddr *)&there, sizeof(there)));
	return fd;
}

int run_tcp(int argc, char **argv)
{
	static uint32_t data[2048];
	int fd;

	must(argc == 4);
	fd = connect_ends(argv[1], argv[2], argv[3]);
	for (uint32_t round = 0;; round++) {
		fill(data, sizeof(data), round);
		must(send(fd, data, sizeof(data), 0) == sizeof(data));
		memset(data, 0, sizeof(data));
		must(recv(fd, data, sizeof(data), MSG_WAITALL) == sizeof(data));
		check("message", data, sizeof(data), round);
		count_round();
	}
}
