libperftop_a_SOURCES += \
	src/collect/bperf.c \
	src/collect/collector.c src/collect/collector.h \
	src/collect/fallbacks.c \
	src/collect/internal.h \
	src/collect/interrupters.c \
	src/collect/iterators.c \
	src/collect/records.c \
	src/collect/region_probes.c src/collect/region_probes.h \
	src/collect/rings.c \
	src/collect/sample_filter.c src/collect/sample_filter.h \
	src/collect/stack_hook.c \
	src/collect/storm.h \
	src/collect/support.c src/collect/support.h \
	src/collect/unread_memory.c

# BUILT_SOURCES would miss `make perftop`.
$(patsubst %.c,%.$(OBJEXT),$(filter src/collect/%.c,$(libperftop_a_SOURCES))): bpf/perftop.skel.h
src/collect/region_probes.$(OBJEXT): bpf/regions.skel.h
src/collect/sample_filter.$(OBJEXT): bpf/sampling.skel.h
