COLLECT_C = src/collect/bperf.c src/collect/collector.c src/collect/iterators.c \
	src/collect/records.c src/collect/rings.c src/collect/support.c \
	src/collect/interrupters.c src/collect/stack_hook.c
COLLECT_C += src/collect/fallbacks.c src/collect/unread_memory.c
libperftop_a_SOURCES += src/collect/storm.h
libperftop_a_SOURCES += $(COLLECT_C) src/collect/collector.h src/collect/internal.h

# BUILT_SOURCES would miss `make perftop`.
$(COLLECT_C:.c=.$(OBJEXT)): bpf/perftop.skel.h

libperftop_a_SOURCES += src/collect/region_probes.c src/collect/region_probes.h
src/collect/region_probes.$(OBJEXT): bpf/perftop.skel.h bpf/regions.skel.h
libperftop_a_SOURCES += src/collect/sample_filter.c src/collect/sample_filter.h
src/collect/sample_filter.$(OBJEXT): bpf/perftop.skel.h bpf/sampling.skel.h
libperftop_a_SOURCES += src/collect/support.h
