// SPDX-License-Identifier: GPL-2.0
/*
 * job context | region BYTES | qp | exit QPS: what a job asks of the first card, through libibverbs.
 *
 * It sets up, and prints an empty line.  Each line of input then names the consumer's verb that
 * starts the clock, and a number of rounds.  The answer is a line with the instructions of each.
 * With "exit" there is no answer, and the parent reads the clock.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "qp.h"

#define CONSUMER "/sys/kernel/debug/ib_consumer/"
#define CQ_ENTRIES 255

static int run, result;
static struct ibv_pd *pd;
static struct ibv_device *device;
static struct ibv_cq *cq;
static struct ibv_port_attr port;
static char *memory;
static size_t size;

/* The consumer knows these requests by their system call, and does not step through them. */
static void ask(const char *verb)
{
	char request[64];

	must(pwrite(run, request, snprintf(request, sizeof(request), "measure %s", verb), 0) > 0);
}

static long count(const char *start, void (*work)(void))
{
	char answer[32] = {};

	ask(start);
	work();
	ask("end");
	must(pread(result, answer, sizeof(answer) - 1, 0) > 0);
	return atol(answer);
}

static void nothing(void)
{
}

static void context_life(void)
{
	struct ibv_context *context = ibv_open_device(device);

	must(context);
	must(!ibv_close_device(context));
}

static void region_life(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, size, ALL_ACCESS);

	must(mr);
	must(!ibv_dereg_mr(mr));
}

static struct ibv_qp *connected_qp(void)
{
	struct ibv_qp *qp = new_qp(pd, qp_shape(cq, IBV_QPT_RC));

	bring_up(qp, path_to(port.lid, qp->qp_num), IBV_QPS_RTS);
	return qp;
}

static void qp_life(void)
{
	must(!ibv_destroy_qp(connected_qp()));
}

static void leave(void)
{
	exit(EXIT_SUCCESS);
}

/*
 * The core merges pages that adjoin, and how many do would depend on the guest's past.  Touching
 * every other page first keeps them all apart.
 */
static void map_scattered_pages(void)
{
	size_t page = getpagesize();

	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(memory != MAP_FAILED);
	/* This fails only where there are no huge pages to refuse. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t first = 0; first <= page; first += page)
		for (size_t at = first; at < size; at += 2 * page)
			memory[at] = 1;
}

static void (*set_up(const char *name, long amount))(void)
{
	pd = open_pd(0);
	device = pd->context->device;
	if (!strcmp(name, "context"))
		return context_life;
	if (!strcmp(name, "region")) {
		size = amount;
		map_scattered_pages();
		return region_life;
	}

	must(!ibv_query_port(pd->context, PORT, &port));
	cq = ibv_create_cq(pd->context, CQ_ENTRIES, NULL, NULL, 0);
	must(cq);
	if (!strcmp(name, "qp"))
		return qp_life;
	must(!strcmp(name, "exit"));
	while (amount--)
		connected_qp();
	return leave;
}

int main(int argc, char **argv)
{
	void (*work)(void);
	char start[16];
	int rounds;

	must(argc > 1);
	run = open(CONSUMER "run", O_WRONLY);
	result = open(CONSUMER "result", O_RDONLY);
	must(run >= 0 && result >= 0);
	work = set_up(argv[1], argc > 2 ? atol(argv[2]) : 0);

	setlinebuf(stdout);
	for (puts(""); scanf("%15s %d", start, &rounds) == 2; puts("")) {
		while (rounds--) {
			long empty = count("begin", nothing);

			printf("%ld ", count(start, work) - empty);
		}
	}
}
