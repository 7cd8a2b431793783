/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include <arpa/inet.h>
#include <stdint.h>

#include "qp.h"

/* The pause between two rounds, which leaves the emulated hosts time for other work. */
#define PAUSE_US 200000

struct sockaddr_in socket_address(const char *address, int port);
void trade(const char *name, void *data, size_t size);
void fill(void *buffer, size_t size, uint32_t seed);
void check(const char *what, const void *buffer, size_t size, uint32_t seed);
void count_round(void);

int run_rc(int argc, char **argv);
int run_tcp(int argc, char **argv);
int run_announcer(int argc, char **argv);
int run_members(int argc, char **argv);

#endif
