/* SPDX-License-Identifier: GPL-2.0 */
/* All on slow paths. Heap 0 stands for every arena from kpool_arena_init(). */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kpool

#if !defined(KPOOL_HEAP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KPOOL_HEAP_TRACE_H

#include <linux/tracepoint.h>

#include "heap.h"

DECLARE_EVENT_CLASS(kpool_heap,
	TP_PROTO(const struct kpool_identity *identity),
	TP_ARGS(identity),
	TP_STRUCT__entry(__field(u64, heap)
			 __field(size_t, peak)
			 __array(char, kind, sizeof("arena"))
			 __array(char, name, KPOOL_NAME_SIZE)),
	TP_fast_assign(__entry->heap = identity->id;
		       __entry->peak = READ_ONCE(identity->heap->peak);
		       strscpy(__entry->kind, kpool_identity_kind(identity), sizeof(__entry->kind));
		       memcpy(__entry->name, identity->name, KPOOL_NAME_SIZE);),
	TP_printk("heap=%llu name=%s kind=%s peak=%zu", __entry->heap, __entry->name,
		  __entry->kind, __entry->peak)
);

DEFINE_EVENT(kpool_heap, kpool_heap_create,
	     TP_PROTO(const struct kpool_identity *identity), TP_ARGS(identity));
DEFINE_EVENT(kpool_heap, kpool_heap_destroy,
	     TP_PROTO(const struct kpool_identity *identity), TP_ARGS(identity));

DECLARE_EVENT_CLASS(kpool_bytes,
	TP_PROTO(const struct kpool_heap *heap, size_t size),
	TP_ARGS(heap, size),
	TP_STRUCT__entry(__field(u64, heap)
			 __field(size_t, size)
			 __field(size_t, usage)),
	TP_fast_assign(__entry->heap = heap->identity ? heap->identity->id : 0;
		       __entry->size = size;
		       __entry->usage = READ_ONCE(heap->usage);),
	TP_printk("heap=%llu size=%zu usage=%zu", __entry->heap, __entry->size, __entry->usage)
);

DEFINE_EVENT(kpool_bytes, kpool_block_alloc,
	     TP_PROTO(const struct kpool_heap *heap, size_t size), TP_ARGS(heap, size));
DEFINE_EVENT(kpool_bytes, kpool_block_free,
	     TP_PROTO(const struct kpool_heap *heap, size_t size), TP_ARGS(heap, size));
DEFINE_EVENT(kpool_bytes, kpool_chunk_alloc,
	     TP_PROTO(const struct kpool_heap *heap, size_t size), TP_ARGS(heap, size));
DEFINE_EVENT(kpool_bytes, kpool_chunk_free,
	     TP_PROTO(const struct kpool_heap *heap, size_t size), TP_ARGS(heap, size));

/* @heap is NULL if the request was for a new heap. */
TRACE_EVENT(kpool_alloc_fail,
	TP_PROTO(const struct kpool_heap *heap, const struct kpool_refusal *refusal, u64 cgroup),
	TP_ARGS(heap, refusal, cgroup),
	TP_STRUCT__entry(__field(u64, heap)
			 __field(size_t, size)
			 __field(size_t, usage)
			 __array(char, cause, sizeof("total_limit"))
			 __field(size_t, limit)
			 __field(size_t, limit_usage)
			 __field(u64, cgroup)),
	TP_fast_assign(__entry->heap = heap && heap->identity ? heap->identity->id : 0;
		       __entry->size = refusal->bytes;
		       __entry->usage = heap ? READ_ONCE(heap->usage) : 0;
		       strscpy_pad(__entry->cause, kpool_cause_names[refusal->cause],
				   sizeof(__entry->cause));
		       __entry->limit = refusal->limit;
		       __entry->limit_usage = refusal->usage;
		       __entry->cgroup = cgroup;),
	TP_printk("heap=%llu size=%zu usage=%zu cause=%s limit=%zu limit_usage=%zu cgroup=%llu",
		  __entry->heap, __entry->size, __entry->usage, __entry->cause, __entry->limit,
		  __entry->limit_usage, __entry->cgroup)
);

TRACE_EVENT(kpool_bad_free,
	TP_PROTO(const struct kpool_identity *identity),
	TP_ARGS(identity),
	TP_STRUCT__entry(__field(u64, heap)),
	TP_fast_assign(__entry->heap = identity->id;),
	TP_printk("heap=%llu", __entry->heap)
);

TRACE_EVENT(kpool_sweep,
	TP_PROTO(const struct kpool_identity *identity, unsigned long freed),
	TP_ARGS(identity, freed),
	TP_STRUCT__entry(__field(u64, heap)
			 __field(unsigned long, freed)),
	TP_fast_assign(__entry->heap = identity->id;
		       __entry->freed = freed;),
	TP_printk("heap=%llu freed=%lu", __entry->heap, __entry->freed)
);

#endif /* KPOOL_HEAP_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH heap
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
