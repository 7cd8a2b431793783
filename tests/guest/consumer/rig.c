// SPDX-License-Identifier: GPL-2.0
/* The rig's life, its verdict, and its log of asynchronous events. */
#include <linux/dma-mapping.h>
#include <rdma/ib_cache.h>

#include "consumer.h"

/* Names what the case is doing, for the report of a failure. */
void step(struct rig *rig, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(rig->step, sizeof(rig->step), fmt, args);
	va_end(args);
}

/* Adds a line to the result, for the script to read. */
void note(struct rig *rig, const char *fmt, ...)
{
	struct va_format text = { .fmt = fmt };
	va_list args;

	guard(spinlock_irqsave)(&rig->lock);
	va_start(args, fmt);
	text.va = &args;
	seq_buf_printf(rig->report, "%pV\n", &text);
	va_end(args);
}

void fail(struct rig *rig, const char *fmt, ...)
{
	struct va_format text = { .fmt = fmt };
	va_list args;

	guard(spinlock_irqsave)(&rig->lock);
	if (rig->failed)
		return;
	WRITE_ONCE(rig->failed, true);
	va_start(args, fmt);
	text.va = &args;
	seq_buf_printf(rig->report, "failed at \"%s\": %pV\n", rig->step, &text);
	va_end(args);
}

bool expect_at(struct rig *rig, s64 got, s64 want, const char *what, const char *func, int line)
{
	if (got != want)
		fail(rig, "%s:%d: %s is %lld (%#llx), not %lld (%#llx)",
		     func, line, what, got, got, want, want);
	return !READ_ONCE(rig->failed);
}

void record_event(struct rig *rig, enum ib_event_type type, const void *object)
{
	bool room;

	scoped_guard(spinlock_irqsave, &rig->lock) {
		room = rig->nr_events < MAX_EVENTS;
		if (room)
			rig->events[rig->nr_events++] = (struct event){ type, object };
	}
	if (!room)
		fail(rig, "too many events, the last being \"%s\"", ib_event_msg(type));
	wake_up(&rig->wait);
}

static bool take_event(struct rig *rig, enum ib_event_type type, const void *object)
{
	guard(spinlock_irqsave)(&rig->lock);
	for (int i = 0; i < rig->nr_events; i++) {
		if (rig->events[i].type == type && rig->events[i].object == object) {
			rig->events[i] = rig->events[--rig->nr_events];
			return true;
		}
	}
	return false;
}

/* Waits for an event on a struct qp, cq or srq, and takes it off the log. */
void expect_event(struct rig *rig, enum ib_event_type type, const void *object)
{
	if (rig->failed || wait_event_timeout(rig->wait, take_event(rig, type, object), PATIENCE))
		return;
	expect_no_event(rig);
	fail(rig, "no \"%s\" event came", ib_event_msg(type));
}

void expect_no_event(struct rig *rig)
{
	if (READ_ONCE(rig->nr_events))
		fail(rig, "unexpected \"%s\" event", ib_event_msg(rig->events[0].type));
}

static void open_side(struct rig *rig, struct side *side, struct ib_device *device)
{
	struct ib_port_attr port;
	struct ib_pd *pd;

	side->rig = rig;
	side->device = device;
	step(rig, "opening %s port %u", dev_name(&device->dev), rig->opt.port);
	if (!expect_ok(rig, ib_query_port(device, rig->opt.port, &port)) ||
	    !expect_eq(rig, port.state, IB_PORT_ACTIVE) ||
	    !expect_ok(rig, rdma_query_gid(device, rig->opt.port, 0, &side->gid)))
		return;
	side->lid = port.lid;

	if (is_software(side)) {
		side->buffer = kzalloc(BUFFER_SIZE, GFP_KERNEL);
		side->dma = (uintptr_t)side->buffer;
	} else {
		side->buffer = dma_alloc_coherent(device->dma_device, BUFFER_SIZE, &side->dma,
						  GFP_KERNEL);
	}
	if (!expect(rig, side->buffer))
		return;
	pd = ib_alloc_pd(device, 0);
	if (!expect_ok(rig, PTR_ERR_OR_ZERO(pd)))
		return;
	side->pd = pd;
	side->mr = make_mr(side, IB_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
}

static void close_side(struct side *side)
{
	if (side->pd)
		ib_dealloc_pd(side->pd);
	if (is_software(side))
		kfree(side->buffer);
	else if (side->buffer)
		dma_free_coherent(side->device->dma_device, BUFFER_SIZE, side->buffer, side->dma);
}

/* The rig may come back failed; it is NULL only for lack of memory. */
struct rig *rig_create(struct ib_device *a, struct ib_device *b, const struct options *opt,
		       struct seq_buf *report)
{
	struct rig *rig = kvzalloc_obj(*rig);

	if (!rig)
		return NULL;
	rig->opt = *opt;
	rig->report = report;
	spin_lock_init(&rig->lock);
	init_waitqueue_head(&rig->wait);
	open_side(rig, &rig->a, a);
	open_side(rig, &rig->b, b);
	step(rig, "start of case");
	return rig;
}

void rig_destroy(struct rig *rig)
{
	destroy_objects(rig);
	close_side(&rig->b);
	close_side(&rig->a);
	kvfree(rig);
}
