// SPDX-License-Identifier: GPL-2.0
/*
 * announcer OWN_ADDRESS GROUP: sends numbered datagrams to the group, for ever.
 *
 * members OWN_ADDRESS GROUP ROUNDS: in each round, a random choice of many QPs are members. Each
 * of them must hear datagrams in a row, and each only once. The others must hear none.
 */
#include <rdma/rdma_cma.h>

#include "traffic.h"

#define QPS 12
#define DEPTH 64
#define SIZE 256
#define SLOT (sizeof(struct ibv_grh) + SIZE)
#define IN_A_ROW 3

struct member {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	/* Of the group, while it is a member. */
	struct rdma_ud_param group;
	bool joined;
	int heard;
	uint32_t last;
	char slots[DEPTH][SLOT];
};

static struct sockaddr_in group;

static void post_receive(struct member *member, int slot)
{
	struct ibv_sge sge = { (uintptr_t)member->slots[slot], SLOT, member->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	must(!ibv_post_recv(member->id->qp, &wr, &bad));
}

static void create(struct member *member, const char *own_address)
{
	struct sockaddr_in own = socket_address(own_address, 0);
	struct ibv_qp_init_attr shape = { .qp_type = IBV_QPT_UD, .cap = { 1, DEPTH, 1, 1 } };

	/* In this space a group gets the rate of IPoIB, and not that of whoever joins first. */
	must(!rdma_create_id(NULL, &member->id, NULL, RDMA_PS_IPOIB));
	must(!rdma_bind_addr(member->id, (struct sockaddr *)&own));
	must(!rdma_create_qp(member->id, NULL, &shape));
	member->mr = ibv_reg_mr(member->id->pd, member->slots, sizeof(member->slots),
				IBV_ACCESS_LOCAL_WRITE);
	must(member->mr);
}

static void join(struct member *member)
{
	must(!rdma_join_multicast(member->id, (struct sockaddr *)&group, NULL));
	member->group = member->id->event->param.ud;
	/* Leaving would wait for this. */
	must(!rdma_ack_cm_event(member->id->event));
	member->id->event = NULL;
	member->joined = true;
	member->last = 0;
}

static void listen_to(struct member *member)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(member->id->recv_cq, 1, &wc) == 1) {
		const char *data = member->slots[wc.wr_id] + sizeof(struct ibv_grh);
		uint32_t number = *(const uint32_t *)data;

		must(!wc.status && wc.byte_len == SLOT);
		check("datagram", data, SIZE, number);
		if (!member->joined)
			errx(EXIT_FAILURE, "a QP that is no member has heard datagram %u", number);
		if (number <= member->last)
			errx(EXIT_FAILURE, "datagram %u came after %u", number, member->last);
		member->heard = number == member->last + 1 ? member->heard + 1 : 1;
		member->last = number;
		post_receive(member, wc.wr_id);
	}
}

static void leave(struct member *member)
{
	must(!rdma_leave_multicast(member->id, (struct sockaddr *)&group));
	/* What came before the QP was detached. */
	listen_to(member);
	member->joined = false;
}

static bool all_have_heard(struct member *members)
{
	bool all = true;

	for (struct member *member = members; member < members + QPS; member++) {
		listen_to(member);
		all &= !member->joined || member->heard >= IN_A_ROW;
	}
	return all;
}

int run_members(int argc, char **argv)
{
	static struct member members[QPS];

	must(argc == 4);
	group = socket_address(argv[2], 0);
	srandom(socket_address(argv[1], 0).sin_addr.s_addr);
	for (struct member *member = members; member < members + QPS; member++) {
		create(member, argv[1]);
		for (int slot = 0; slot < DEPTH; slot++)
			post_receive(member, slot);
	}
	for (int round = 0; round < atoi(argv[3]); round++) {
		for (struct member *member = members; member < members + QPS; member++) {
			/* Now and then the whole host leaves, and must hear again on its return. */
			bool wanted = round % 4 == 0 || (round % 4 != 3 && random() % 2);

			if (wanted != member->joined)
				(wanted ? join : leave)(member);
		}
		/* Only what comes after the last change counts. */
		for (struct member *member = members; member < members + QPS; member++) {
			listen_to(member);
			member->heard = 0;
		}
		do
			usleep(PAUSE_US);
		while (!all_have_heard(members));
		count_round();
	}
	return EXIT_SUCCESS;
}

int run_announcer(int argc, char **argv)
{
	static struct member self;
	struct ibv_send_wr wr, *bad;
	struct ibv_sge sge;
	struct ibv_wc wc;

	must(argc == 3);
	group = socket_address(argv[2], 0);
	create(&self, argv[1]);
	join(&self);
	sge = (struct ibv_sge){ (uintptr_t)self.slots, SIZE, self.mr->lkey };
	wr = (struct ibv_send_wr){
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { ibv_create_ah(self.id->pd, &self.group.ah_attr), self.group.qp_num,
			   self.group.qkey },
	};
	must(wr.wr.ud.ah);
	for (uint32_t number = 1;; number++) {
		fill(self.slots, SIZE, number);
		must(!ibv_post_send(self.id->qp, &wr, &bad));
		do
			count_round();
		while (!ibv_poll_cq(self.id->send_cq, 1, &wc));
		must(!wc.status);
	}
}
