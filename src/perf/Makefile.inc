libperftop_a_SOURCES += src/perf/cpus.c src/perf/cpus.h
libperftop_a_SOURCES += src/perf/event.c src/perf/event.h
libperftop_a_SOURCES += src/perf/record.c src/perf/record.h
libperftop_a_SOURCES += src/perf/ring.c src/perf/ring.h
libperftop_a_SOURCES += src/perf/attr.c src/perf/attr.h src/perf/names.c src/perf/names.h
libperftop_a_SOURCES += src/perf/event_kinds.h src/perf/event_generic.c src/perf/event_open.c
libperftop_a_SOURCES += src/perf/event_pmu.c src/perf/event_tracepoint.c src/perf/event_vendor.c
libperftop_a_SOURCES += src/perf/sampling.c src/perf/sampling.h
