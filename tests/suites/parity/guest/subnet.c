// SPDX-License-Identifier: GPL-2.0
/*
 * A subnet manager on the first card that has one request outstanding at a time, and that waits
 * for the effect of each, so that the cards see the same datagrams on every run.
 */
#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

#include "workload.h"

#define PATIENCE_MS	60000
#define POLL_US		10000
#define PERMISSIVE_LID	0xffff
#define GSI_QPN		1
#define PORT_COUNTERS	0x12
/* Where the second byte of PortCounters, which names the port, is in struct umad_smp's data. */
#define PORT_SELECT	1
/* Tells our datagrams on QP1 from those of the kernel. */
#define SERVICE_LEVEL	3

/* Byte offsets in PortInfo. */
enum { LID = 16, SM_LID = 18, STATE = 32, PHYSICAL_STATE = 33, MTU = 36, REREGISTER = 51 };

struct manager {
	int port;
	int file;
	int directed, routed, performance;
	uint32_t transaction;
};

static struct manager open_manager(int port)
{
	struct manager sm = { port, umad_open_port("mthca0", port) };

	must(sm.file >= 0);
	sm.directed = umad_register(sm.file, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
	sm.routed = umad_register(sm.file, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, NULL);
	sm.performance = umad_register(sm.file, UMAD_CLASS_PERF_MGMT, 1, 0, NULL);
	must(sm.directed >= 0 && sm.routed >= 0 && sm.performance >= 0);
	return sm;
}

/* Sends @mad to @to and replaces it with the answer, whose status it returns. */
static int exchange(struct manager *sm, int agent, ib_mad_addr_t to, struct umad_smp *mad)
{
	void *packet = umad_alloc(1, umad_size() + sizeof(*mad));
	int length = sizeof(*mad);

	must(packet);
	mad->base_version = UMAD_BASE_VERSION;
	mad->class_version = 1;
	mad->tid = htobe64(++sm->transaction);
	memcpy(umad_get_mad(packet), mad, length);
	*umad_get_mad_addr(packet) = to;
	must(!umad_send(sm->file, agent, packet, length, PATIENCE_MS, 0));
	must(umad_recv(sm->file, packet, &length, -1) == agent);
	must(!umad_status(packet));
	memcpy(mad, umad_get_mad(packet), sizeof(*mad));
	umad_free(packet);
	return be16toh(mad->status) & ~UMAD_SMP_DIRECTION;
}

/* Gets @attribute of @card by a directed route, or sets it to the data of @from. */
static struct umad_smp direct(struct manager *sm, int card, int attribute,
			      const struct umad_smp *from)
{
	struct umad_smp smp = {
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.method = from ? UMAD_METHOD_SET : UMAD_METHOD_GET,
		.attr_id = htobe16(attribute),
		.hop_cnt = card,
		.initial_path = { 0, sm->port },
		.dr_slid = PERMISSIVE_LID,
		.dr_dlid = PERMISSIVE_LID,
	};

	if (from)
		memcpy(smp.data, from->data, sizeof(smp.data));
	must(!exchange(sm, sm->directed, (ib_mad_addr_t){ .lid = PERMISSIVE_LID }, &smp));
	return smp;
}

static void await_event(struct ibv_context *context, enum ibv_event_type type, int port)
{
	struct ibv_async_event event;

	do {
		must(!ibv_get_async_event(context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != type || event.element.port_num != port);
}

static void await_link(struct ibv_context *context, int port)
{
	struct ibv_port_attr attr;

	do {
		usleep(POLL_US);
		must(!ibv_query_port(context, port, &attr));
	} while (attr.state != IBV_PORT_INIT);
}

static void set_port(struct manager *sm, int card, enum ibv_port_state state, int reregister)
{
	struct umad_smp info = direct(sm, card, UMAD_SM_ATTR_PORT_INFO, NULL);

	info.data[LID + 1] = lid_of(card, sm->port);
	info.data[SM_LID + 1] = lid_of(0, sm->port);
	info.data[STATE] = state;
	info.data[PHYSICAL_STATE] = 0;
	info.data[MTU] = IBV_MTU_2048 << 4;
	info.data[REREGISTER] = reregister << 7;
	direct(sm, card, UMAD_SM_ATTR_PORT_INFO, &info);
}

static void rewrite(struct manager *sm, int card, int attribute)
{
	struct umad_smp table = direct(sm, card, attribute, NULL);

	direct(sm, card, attribute, &table);
}

static void configure(struct ibv_context **contexts, int port)
{
	struct manager sm = open_manager(port);

	for (int card = 0; card < CARDS; card++) {
		await_link(contexts[card], port);
		set_port(&sm, card, IBV_PORT_NOP, 0);
		await_event(contexts[card], IBV_EVENT_LID_CHANGE, port);
		rewrite(&sm, card, UMAD_SM_ATTR_GUID_INFO);
		rewrite(&sm, card, UMAD_SM_ATTR_PKEY_TABLE);
		await_event(contexts[card], IBV_EVENT_PKEY_CHANGE, port);
		set_port(&sm, card, IBV_PORT_ARMED, 1);
		await_event(contexts[card], IBV_EVENT_CLIENT_REREGISTER, port);
	}
	for (int card = 0; card < CARDS; card++) {
		set_port(&sm, card, IBV_PORT_ACTIVE, 0);
		await_event(contexts[card], IBV_EVENT_PORT_ACTIVE, port);
	}
	umad_close_port(sm.file);
}

/* Makes every port of both cards ACTIVE. */
void subnet(void)
{
	struct ibv_context *contexts[CARDS] = { open_card(0), open_card(1) };
	struct ibv_device_attr device;

	must(!ibv_query_device(contexts[0], &device));
	for (int port = 1; port <= device.phys_port_cnt; port++)
		configure(contexts, port);
	for (int card = 0; card < CARDS; card++)
		must(!ibv_close_device(contexts[card]));
}

static void ask(struct manager *sm, const char *name, ib_mad_addr_t to, struct umad_smp mad)
{
	int status = exchange(sm, to.qpn ? sm->performance : sm->routed, to, &mad);
	/* The kernel's own datagrams move the counters. */
	size_t shown = be16toh(mad.attr_id) == PORT_COUNTERS && to.qpn ? PORT_SELECT + 1 :
									 sizeof(mad.data);

	printf("%s at LID %#x: status %#x, ", name, be16toh(to.lid), status);
	for (size_t i = 0; i < shown; i++)
		printf("%02x", mad.data[i]);
	printf("\n");
}

static struct umad_smp request(int class, int method, int attribute)
{
	return (struct umad_smp){
		.mgmt_class = class, .method = method, .attr_id = htobe16(attribute),
	};
}

static void ask_card(struct manager *sm, int card)
{
	const int subnet = UMAD_CLASS_SUBN_LID_ROUTED, get = UMAD_METHOD_GET;
	struct umad_smp counters = request(UMAD_CLASS_PERF_MGMT, get, PORT_COUNTERS);
	ib_mad_addr_t to = { .lid = htobe16(lid_of(card, sm->port)) };
	struct ibv_context *context = open_card(card);
	union ibv_gid gid;

	ask(sm, "NodeInfo", to, request(subnet, get, UMAD_SM_ATTR_NODE_INFO));
	ask(sm, "NodeDescription", to, request(subnet, get, UMAD_SM_ATTR_NODE_DESC));
	ask(sm, "PortInfo", to, request(subnet, get, UMAD_SM_ATTR_PORT_INFO));
	ask(sm, "SwitchInfo", to, request(subnet, get, UMAD_SM_ATTR_SWITCH_INFO));
	ask(sm, "SMInfo", to, request(subnet, get, UMAD_SM_ATTR_SM_INFO));

	to.qpn = htobe32(GSI_QPN);
	to.qkey = htobe32(UMAD_QKEY);
	to.sl = SERVICE_LEVEL;
	counters.data[PORT_SELECT] = sm->port;
	ask(sm, "ClassPortInfo", to, request(UMAD_CLASS_PERF_MGMT, get, UMAD_ATTR_CLASS_PORT_INFO));
	ask(sm, "PortCounters", to, counters);

	to.grh_present = 1;
	to.hop_limit = 9;
	to.traffic_class = 0x42;
	to.flow_label = htobe32(0xabcde);
	must(!ibv_query_gid(context, sm->port, 0, &gid));
	memcpy(to.gid, gid.raw, sizeof(to.gid));
	ask(sm, "PortCounters with a GRH", to, counters);
	must(!ibv_close_device(context));
}

/*
 * Questions the agents of both cards through QP0 and QP1 of every port.  A QP1 that is left out
 * would be used or not, by whether a timer of the kernel's expires before the driver is unloaded.
 */
void agents(void)
{
	struct ibv_context *context = open_card(0);
	struct ibv_device_attr device;

	must(!ibv_query_device(context, &device));
	must(!ibv_close_device(context));
	for (int port = 1; port <= device.phys_port_cnt; port++) {
		struct manager sm = open_manager(port);

		for (int card = 0; card < CARDS; card++)
			ask_card(&sm, card);
		umad_close_port(sm.file);
	}
}
