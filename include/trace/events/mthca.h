/* SPDX-License-Identifier: GPL-2.0 */
/* The trace events of ib_mthca_rs. The driver names the card's codes; this only records them. */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM mthca

#if !defined(_TRACE_MTHCA_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_MTHCA_H

#include <linux/device.h>
#include <linux/tracepoint.h>

TRACE_EVENT(mthca_command,
	TP_PROTO(struct device *dev, const char *name, u8 op_modifier,
		 u32 in_modifier, u32 duration_us, const char *status),
	TP_ARGS(dev, name, op_modifier, in_modifier, duration_us, status),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(name, name)
		__string(status, status)
		__field(u32, in_modifier)
		__field(u32, duration_us)
		__field(u8, op_modifier)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(name);
		__assign_str(status);
		__entry->in_modifier = in_modifier;
		__entry->duration_us = duration_us;
		__entry->op_modifier = op_modifier;
	),
	TP_printk("dev=%s name=%s op_modifier=%u in_modifier=0x%x duration_us=%u status=%s",
		  __get_str(dev), __get_str(name), __entry->op_modifier,
		  __entry->in_modifier, __entry->duration_us, __get_str(status))
);

TRACE_EVENT(mthca_event,
	TP_PROTO(struct device *dev, u32 eqn, const char *type, u32 number),
	TP_ARGS(dev, eqn, type, number),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(type, type)
		__field(u32, eqn)
		__field(u32, number)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(type);
		__entry->eqn = eqn;
		__entry->number = number;
	),
	TP_printk("dev=%s eqn=%u type=%s number=0x%x",
		  __get_str(dev), __entry->eqn, __get_str(type), __entry->number)
);

TRACE_EVENT(mthca_mad,
	TP_PROTO(struct device *dev, u8 port, u16 slid, u8 mgmt_class, u8 method,
		 u16 attribute, u32 modifier, u64 tid, u16 status,
		 const char *outcome),
	TP_ARGS(dev, port, slid, mgmt_class, method, attribute, modifier, tid,
		status, outcome),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(outcome, outcome)
		__field(u64, tid)
		__field(u32, modifier)
		__field(u16, slid)
		__field(u16, attribute)
		__field(u16, status)
		__field(u8, port)
		__field(u8, mgmt_class)
		__field(u8, method)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(outcome);
		__entry->tid = tid;
		__entry->modifier = modifier;
		__entry->slid = slid;
		__entry->attribute = attribute;
		__entry->status = status;
		__entry->port = port;
		__entry->mgmt_class = mgmt_class;
		__entry->method = method;
	),
	TP_printk("dev=%s port=%u slid=0x%x mgmt_class=0x%02x method=0x%02x attribute=0x%04x modifier=0x%x tid=0x%llx status=0x%x outcome=%s",
		  __get_str(dev), __entry->port, __entry->slid, __entry->mgmt_class,
		  __entry->method, __entry->attribute, __entry->modifier,
		  __entry->tid, __entry->status, __get_str(outcome))
);

TRACE_EVENT(mthca_qp_transition,
	TP_PROTO(struct device *dev, u32 qpn, const char *type, const char *from,
		 const char *to, int error),
	TP_ARGS(dev, qpn, type, from, to, error),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(type, type)
		__string(from, from)
		__string(to, to)
		__field(u32, qpn)
		__field(int, error)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(type);
		__assign_str(from);
		__assign_str(to);
		__entry->qpn = qpn;
		__entry->error = error;
	),
	TP_printk("dev=%s qpn=0x%x type=%s from=%s to=%s error=%d",
		  __get_str(dev), __entry->qpn, __get_str(type), __get_str(from),
		  __get_str(to), __entry->error)
);

TRACE_EVENT(mthca_post_send,
	TP_PROTO(struct device *dev, u32 qpn, u32 wqe, u64 wr_id,
		 const char *opcode, u32 sges, u64 bytes),
	TP_ARGS(dev, qpn, wqe, wr_id, opcode, sges, bytes),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(opcode, opcode)
		__field(u64, wr_id)
		__field(u64, bytes)
		__field(u32, qpn)
		__field(u32, wqe)
		__field(u32, sges)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(opcode);
		__entry->wr_id = wr_id;
		__entry->bytes = bytes;
		__entry->qpn = qpn;
		__entry->wqe = wqe;
		__entry->sges = sges;
	),
	TP_printk("dev=%s qpn=0x%x wqe=0x%x wr_id=0x%llx opcode=%s sges=%u bytes=%llu",
		  __get_str(dev), __entry->qpn, __entry->wqe, __entry->wr_id,
		  __get_str(opcode), __entry->sges, __entry->bytes)
);

DECLARE_EVENT_CLASS(mthca_receive,
	TP_PROTO(struct device *dev, u32 number, u32 wqe, u64 wr_id, u32 sges,
		 u64 bytes),
	TP_ARGS(dev, number, wqe, wr_id, sges, bytes),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__field(u32, number)
		__field(u64, wr_id)
		__field(u64, bytes)
		__field(u32, wqe)
		__field(u32, sges)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->number = number;
		__entry->wr_id = wr_id;
		__entry->bytes = bytes;
		__entry->wqe = wqe;
		__entry->sges = sges;
	),
	TP_printk("dev=%s number=0x%x wqe=0x%x wr_id=0x%llx sges=%u bytes=%llu",
		  __get_str(dev), __entry->number, __entry->wqe, __entry->wr_id,
		  __entry->sges, __entry->bytes)
);

DEFINE_EVENT(mthca_receive, mthca_post_recv,
	TP_PROTO(struct device *dev, u32 number, u32 wqe, u64 wr_id, u32 sges,
		 u64 bytes),
	TP_ARGS(dev, number, wqe, wr_id, sges, bytes)
);

DEFINE_EVENT(mthca_receive, mthca_post_srq_recv,
	TP_PROTO(struct device *dev, u32 number, u32 wqe, u64 wr_id, u32 sges,
		 u64 bytes),
	TP_ARGS(dev, number, wqe, wr_id, sges, bytes)
);

TRACE_EVENT(mthca_completion,
	TP_PROTO(struct device *dev, u32 cqn, u32 qpn, const char *queue, u32 wqe,
		 u32 bytes, const char *status),
	TP_ARGS(dev, cqn, qpn, queue, wqe, bytes, status),
	TP_STRUCT__entry(
		__string(dev, dev_name(dev))
		__string(queue, queue)
		__string(status, status)
		__field(u32, cqn)
		__field(u32, qpn)
		__field(u32, wqe)
		__field(u32, bytes)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(queue);
		__assign_str(status);
		__entry->cqn = cqn;
		__entry->qpn = qpn;
		__entry->wqe = wqe;
		__entry->bytes = bytes;
	),
	TP_printk("dev=%s cqn=0x%x qpn=0x%x queue=%s wqe=0x%x bytes=%u status=%s",
		  __get_str(dev), __entry->cqn, __entry->qpn, __get_str(queue),
		  __entry->wqe, __entry->bytes, __get_str(status))
);

#endif

#include <trace/define_trace.h>
