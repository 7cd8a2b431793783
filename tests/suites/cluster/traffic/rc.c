// SPDX-License-Identifier: GPL-2.0
/*
 * rc [-b PATH_BITS] [-k P_KEY] [-t TIMEOUT] NAME: for ever, sends a message to the partner,
 * writes it there too, and reads it back. SIGUSR1 arms the other port as the alternate path.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>

#include "traffic.h"

#define SIZE 8192
#define SILENCE_MS 1000

enum area { OUTGOING, INCOMING, EXPOSED, READ_BACK, PROBED };

/* What an end tells the other. */
struct card {
	uint64_t exposed;
	uint32_t rkey, qpn;
	/* By port. */
	uint16_t lids[3];
};

static alignas(4096) char buffer[BUFFER_SIZE];
static struct end end;
static struct card peer;
static struct ibv_qp_attr attr;
static atomic_bool asked_to_arm;
static bool arming;

static char *area(enum area which)
{
	return buffer + which * SIZE;
}

static struct ibv_sge sge_of(enum area which)
{
	return (struct ibv_sge){ (uintptr_t)area(which), SIZE, end.mr->lkey };
}

static void post_receive(void)
{
	struct ibv_sge sge = sge_of(INCOMING);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	memset(area(INCOMING), 0, SIZE);
	must(!ibv_post_recv(end.qp, &wr, &bad));
}

static void post(enum ibv_wr_opcode opcode, enum area local)
{
	struct ibv_sge sge = sge_of(local);
	struct ibv_send_wr *bad, wr = {
		.wr_id = local,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { peer.exposed, peer.rkey },
	};

	must(!ibv_post_send(end.qp, &wr, &bad));
}

static void take_events(void)
{
	struct ibv_async_event event;

	while (!ibv_get_async_event(end.context, &event)) {
		warnx("event: %s", ibv_event_type_str(event.event_type));
		if (event.event_type == IBV_EVENT_DEVICE_FATAL)
			exit(VERB_FAILED);
		ibv_ack_async_event(&event);
	}
}

/* A receive never fails for want of a peer, so a long wait sends a read to see if there is one. */
static void complete(int count)
{
	struct pollfd fds[] = { { end.cq->channel->fd, POLLIN }, { end.context->async_fd, POLLIN } };
	static bool probing;
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *unused;

	while (count) {
		must(!ibv_req_notify_cq(end.cq, 0));
		if (ibv_poll_cq(end.cq, 1, &wc) == 1) {
			if (wc.status)
				errx(VERB_FAILED, "completion: %s", ibv_wc_status_str(wc.status));
			if (wc.wr_id == PROBED)
				probing = false;
			else
				count--;
		} else if (poll(fds, ARRAY_SIZE(fds), SILENCE_MS) > 0) {
			take_events();
			if (fds[0].revents)
				must(!ibv_get_cq_event(end.cq->channel, &cq, &unused));
		} else if (!probing) {
			probing = true;
			post(IBV_WR_RDMA_READ, PROBED);
		}
	}
}

static struct ibv_qp_attr query(void)
{
	struct ibv_qp_init_attr shape;
	struct ibv_qp_attr now;

	must(!ibv_query_qp(end.qp, &now, IBV_QP_AV | IBV_QP_PATH_MIG_STATE, &shape));
	return now;
}

static void arm(void)
{
	int other = 3 - query().ah_attr.port_num;

	attr.alt_ah_attr = (struct ibv_ah_attr){ .dlid = peer.lids[other], .port_num = other };
	attr.alt_port_num = other;
	attr.alt_timeout = attr.timeout;
	attr.path_mig_state = IBV_MIG_REARM;
	must(!ibv_modify_qp(end.qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
}

static void follow_arming(void)
{
	struct ibv_qp_attr now;

	if (asked_to_arm) {
		asked_to_arm = false;
		arming = true;
		arm();
	}
	if (!arming)
		return;
	now = query();
	if (now.path_mig_state == IBV_MIG_ARMED) {
		arming = false;
		warnx("armed on port %d", now.ah_attr.port_num);
	}
}

static void ask_to_arm(int)
{
	asked_to_arm = true;
}

static void connect_ends(const char *name, int path_bits, int pkey, int timeout)
{
	struct ibv_port_attr port;
	char ready[64];
	int index;

	peer = (struct card){ (uintptr_t)area(EXPOSED), end.mr->rkey, end.qp->qp_num };
	for (int n = 1; n <= 2 && !ibv_query_port(end.context, n, &port); n++)
		peer.lids[n] = port.lid;
	trade(name, &peer, sizeof(peer));

	index = ibv_get_pkey_index(end.context, PORT, htons(pkey));
	must(index >= 0);
	attr = path_to(peer.lids[PORT] + path_bits, peer.qpn);
	attr.ah_attr.src_path_bits = path_bits;
	attr.pkey_index = index;
	attr.timeout = timeout;
	bring_up(end.qp, attr, IBV_QPS_RTS);
	snprintf(ready, sizeof(ready), "%s-ready", name);
	trade(ready, &index, sizeof(index));
}

int run_rc(int argc, char **argv)
{
	int option, path_bits = 0, pkey = 0xffff, timeout = ACK_TIMEOUT;

	while ((option = getopt(argc, argv, "b:k:t:")) != -1) {
		must(option != '?');
		*(option == 'b' ? &path_bits : option == 'k' ? &pkey : &timeout) =
			strtol(optarg, NULL, 0);
	}
	must(optind == argc - 1);
	signal(SIGUSR1, ask_to_arm);

	end = open_end(0, 1, buffer, ALL_ACCESS);
	must(!ibv_destroy_cq(end.cq));
	end.cq = ibv_create_cq(end.context, 16, NULL, ibv_create_comp_channel(end.context), 0);
	must(end.cq && end.cq->channel && !fcntl(end.context->async_fd, F_SETFL, O_NONBLOCK));
	end.qp = new_qp(end.pd, qp_shape(end.cq, IBV_QPT_RC));
	connect_ends(argv[optind], path_bits, pkey, timeout);

	for (uint32_t round = 0;; round++) {
		fill(area(OUTGOING), SIZE, round);
		post_receive();
		post(IBV_WR_SEND, OUTGOING);
		post(IBV_WR_RDMA_WRITE, OUTGOING);
		post(IBV_WR_RDMA_READ, READ_BACK);
		complete(4);
		check("message", area(INCOMING), SIZE, round);
		check("read", area(READ_BACK), SIZE, round);
		take_events();
		follow_arming();
		count_round();
	}
}
