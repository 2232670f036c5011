libperftop_a_SOURCES += \
	src/collect/bperf.c src/collect/bperf.h \
	src/collect/bpf_captures.c src/collect/bpf_captures.h \
	src/collect/bpf_records.c src/collect/bpf_records.h \
	src/collect/capture_source.h \
	src/collect/census.c src/collect/census.h \
	src/collect/collector.c src/collect/collector.h \
	src/collect/fallbacks.c src/collect/fallbacks.h \
	src/collect/interrupters.c src/collect/interrupters.h \
	src/collect/kernel_has.c src/collect/kernel_has.h \
	src/collect/kernel_types.c src/collect/kernel_types.h \
	src/collect/proc_files.c src/collect/proc_files.h \
	src/collect/raw_hooks.c src/collect/raw_hooks.h \
	src/collect/programs.c src/collect/programs.h \
	src/collect/record_source.h \
	src/collect/region_probes.c src/collect/region_probes.h \
	src/collect/ring_reader.c src/collect/ring_reader.h \
	src/collect/sample_filter.c src/collect/sample_filter.h \
	src/collect/stack_hook.c src/collect/stack_hook.h \
	src/collect/support.c src/collect/support.h \
	src/collect/unread_memory.c src/collect/unread_memory.h

# BUILT_SOURCES would miss `make perftop`.
$(patsubst %.c,%.$(OBJEXT),$(filter src/collect/%.c,$(libperftop_a_SOURCES))): bpf/perftop.skel.h
src/collect/region_probes.$(OBJEXT): bpf/regions.skel.h
src/collect/sample_filter.$(OBJEXT): bpf/sampling.skel.h
src/collect/census.$(OBJEXT): bpf/census.skel.h bpf/census_raw.skel.h
src/collect/raw_hooks.$(OBJEXT): bpf/perftop_raw.skel.h
